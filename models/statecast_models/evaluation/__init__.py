"""Judging a model, and looking inside it."""
