"""The model contract, the models, and the code that they share."""
