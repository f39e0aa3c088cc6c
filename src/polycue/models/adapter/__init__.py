"""What every model needs for real recordings: missing channels, confounds and weak streams."""
