"""Models and results as text and pictures."""
