"""From X, as users have it, to a `Table` of numbers, codes and texts."""
