"""Face detection and selection, landmarks, alignment and the quality gate."""
