"""Feature computations on arrays. `polycue.streams` applies them to recordings."""
