"""`polycue generate`: sampling and imputation with Boltzmann machines trained on a study."""
