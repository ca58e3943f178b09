"""The verbs: from a table to a chosen model, and from a model to predictions."""
