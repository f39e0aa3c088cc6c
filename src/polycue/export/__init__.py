"""Write tables, annotation files, animations and videos for use in other programs."""
