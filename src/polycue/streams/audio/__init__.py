"""The stream kind `audio`: voices and other audio, at 100 frames a second."""
