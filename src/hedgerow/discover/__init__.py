"""Learning without a target."""
