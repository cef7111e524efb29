"""Photo lists, their splits and pairs, and the faces detected in them."""
