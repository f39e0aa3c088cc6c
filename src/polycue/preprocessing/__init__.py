"""Feature transforms that are fitted on training data: learned features, normalisation and PCA."""
