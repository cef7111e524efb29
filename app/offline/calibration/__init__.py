"""Error rates, and the thresholds that bound them."""
