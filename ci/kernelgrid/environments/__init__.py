"""Making an environment, and entering it."""
