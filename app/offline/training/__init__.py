"""Data sets, augmentation and fitting. Serving never imports this package."""
