"""The stream kind `face`: one person's face, tracked and aligned."""
