"""Reading other people's model files as data. No library loads them as models, so no code in one can run."""
