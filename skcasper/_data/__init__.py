"""Targets, weights, duplicates and folds: all about the rows but their columns."""
