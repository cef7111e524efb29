"""Image file formats: limits, decoders and orientation."""
