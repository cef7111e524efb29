"""Validation of subject ids, collection and key names, and page sizes."""

import re
import unicodedata

from app.errors import InvalidRequest
from app.gallery.invisible import find_needless_invisible

DEFAULT_COLLECTION = "default"
NAME_PATTERN = "^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
MAX_SUBJECT_LENGTH = 200
# Letters with a stroke or without a dot have no Unicode decomposition.
_BASE_LETTERS = str.maketrans("øłđħŧ\u0131", "oldhti")
# Control characters, halves of surrogate pairs, and line and paragraph separators.
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}


def normalise_subject_id(text: str, field: str = "subject") -> str:
    """The id as it is stored: in NFC, so that it does not matter how an accent was typed."""
    # Normalising a long run of accents takes quadratic time. No character has over four parts.
    name = unicodedata.normalize("NFC", text[: 4 * MAX_SUBJECT_LENGTH + 1])
    if not 0 < len(name) <= MAX_SUBJECT_LENGTH:
        violation = f"must have 1 to {MAX_SUBJECT_LENGTH} characters"
    elif any(unicodedata.category(character) in _UNPRINTABLE for character in name):
        violation = "cannot contain control characters or line breaks"
    elif name != name.strip():
        violation = "cannot begin or end with a space"
    elif name in (".", ".."):
        violation = "cannot be `.` or `..`, which no URL can carry"
    else:
        return name
    raise InvalidRequest(f"A subject id {violation}.", field)


def check_new_subject_id(subject: str) -> None:
    """Refuse an id that would look the same as another. Stored ids are exempt, to stay usable."""
    index = find_needless_invisible(subject)
    if index is not None:
        character = f"U+{ord(subject[index]):04X} {unicodedata.name(subject[index], '')}".strip()
        raise InvalidRequest(
            f"A new subject id cannot contain the invisible character {character}, which is at "
            f"position {index + 1}. Remove it.",
            "subject",
        )


def check_name(name: str, field: str = "collection") -> str:
    """Return `name`, if it is valid for a collection or a key."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise InvalidRequest(
            f"`{field}` must be 1 to 64 ASCII letters, digits, `.`, `_` or `-`, and begin with a "
            "letter or a digit.",
            field,
        )
    return name


def fold_text(text: str) -> str:
    """`text` without case and accents, for substring search."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text).casefold().translate(_BASE_LETTERS)
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def check_limit(limit: int) -> int:
    if limit < 1:
        raise InvalidRequest(f"`limit` must be at least 1, not {limit}.", "limit")
    return limit
