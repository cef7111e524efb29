"""The face detector, trained on boxes that YuNet labelled."""
