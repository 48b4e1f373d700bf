"""The ways of training a network of a fixed size. Each owns its options."""
