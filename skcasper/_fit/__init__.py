"""Fitting, from the checked parameters to a model. Start at ``pipeline.py``."""
