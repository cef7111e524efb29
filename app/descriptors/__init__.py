"""Image descriptors: arrays in, arrays out."""
