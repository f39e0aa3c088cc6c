"""A temporal convolutional network for each stream, and another that fuses the streams."""
