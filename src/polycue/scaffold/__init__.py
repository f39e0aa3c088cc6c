"""Create a new study: its parameters, its files and its git repository."""
