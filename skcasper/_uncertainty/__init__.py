"""How sure a regressor is: intervals and standard deviations."""
