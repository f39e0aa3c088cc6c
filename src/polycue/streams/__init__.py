"""The kinds of stream: how each is read, and which descriptors it offers."""
