"""Code shared by the torch models: batches, augmentation, input transforms and training."""
