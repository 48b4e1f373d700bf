"""Cascade networks in NumPy. Takes checked arrays and knows no estimator."""
