"""Classifying pictures, and making new ones."""
