"""The HTTP interface: no arithmetic and no SQL."""
