"""Networks that `train` makes from nothing, for one grid and one horizon."""
