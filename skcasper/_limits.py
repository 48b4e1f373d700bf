"""Limits that several parts of a fit share."""

# The most memory that the weights of all stages, or the encoded targets, may take.
MAX_BYTES = 4 * 2**30
# Larger inputs or targets would overflow float32 when they are squared.
MAX_MAGNITUDE = 1e18
