"""A study's parameters: their schema, reading and writing."""
