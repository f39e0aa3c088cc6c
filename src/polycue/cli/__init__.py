"""The polycue command."""
