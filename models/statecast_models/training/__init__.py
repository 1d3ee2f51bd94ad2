"""Training: from readings and a recipe to a model."""
