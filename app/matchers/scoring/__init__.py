"""Scores between descriptors. Higher always means more similar."""
