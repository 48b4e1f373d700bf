"""The parameter checks, docstrings and public methods of the estimators."""
