"""Fitted models as plain data: prediction and the file format."""
