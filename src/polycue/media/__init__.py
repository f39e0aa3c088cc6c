"""Readers for video, images, audio, arrays and tables, with timestamps in seconds."""
