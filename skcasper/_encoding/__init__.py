"""From a table to the matrices that networks read."""
