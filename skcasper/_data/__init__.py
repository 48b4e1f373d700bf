"""From the arguments of ``fit`` to checked tables, targets and folds."""
