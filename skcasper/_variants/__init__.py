"""Each variant: its tuned numbers, its branches and the rule that selects among them."""
