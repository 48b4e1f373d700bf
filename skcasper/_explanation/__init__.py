"""Why a model predicts what it does: gradients, contributions and importances."""
