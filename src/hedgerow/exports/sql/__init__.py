"""A pipeline as one SQL query."""
