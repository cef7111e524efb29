"""Escaping untrusted text for terminal output."""


def escape_unprintable(name: object) -> str:
    """Replace control characters and lone surrogates in `name` with escape sequences."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(name))
