"""Image degradations and drawn accessories."""
