"""Multi-view Laplacian eigenmaps (Liu et al., arXiv 1811.03478) and their comparison methods."""
