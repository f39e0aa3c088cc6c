"""Readers for delimited text files and workbooks.

Video, image and audio modules must not import this package: cache keys follow imports, so a change
to a table reader would then invalidate every face alignment.
"""
