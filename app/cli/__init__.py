"""The commands. Each imports its heavy dependencies lazily, to keep --help fast."""

ERROR_STATUS = 2
"""Never 1, which `larkface verify` reserves for "no match"."""
