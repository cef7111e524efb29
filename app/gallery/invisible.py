"""Finding invisible characters that no script needs at their position in a subject id."""

import re
import unicodedata

from idna import valid_contextj

# Unicode's Default_Ignorable_Code_Point, interlinear annotation marks and the blank Braille cell.
_INVISIBLE = re.compile(
    r"[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    r"\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3"
    r"\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_JOINERS = "\u200c\u200d"
_VIRAMA_COMBINING_CLASS = 9
_EMOJI = r"[\u2190-\u27ff\u2900-\u2bff\U0001f000-\U0001faff]"
_IDEOGRAPH = r"[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"
_MONGOLIAN_LETTER = r"[\u1820-\u18aa]"
# Sequences whose invisible characters select a glyph.
_GLYPH_SEQUENCE = re.compile(
    "|".join(
        [
            r"\U0001f3f4[\U000e0030-\U000e007a]{3,6}\U000e007f",  # A subdivision's flag.
            rf"{_EMOJI}[\ufe0e\ufe0f]?(?:\u200d(?={_EMOJI}))?",
            r"[\u00a9\u00ae\u203c\u2049\u2122\u2139\u3030\u303d\u3297\u3299][\ufe0e\ufe0f]",
            r"[#*0-9]\ufe0f\u20e3",  # A keycap.
            rf"{_IDEOGRAPH}[\ufe00-\ufe02\U000e0100-\U000e01ef]",  # Japanese names need these.
            rf"{_MONGOLIAN_LETTER}[\u180b-\u180d\u180f]?(?:\u180e(?={_MONGOLIAN_LETTER}))?",
            r"\u0647\u200d(?![\w\u200d])",  # The initial form of heh, as in Hijri dates.
        ]
    )
)


def find_needless_invisible(text: str) -> int | None:
    """The index of the first invisible character that changes no glyph of `text`."""
    needed = {index for match in _GLYPH_SEQUENCE.finditer(text) for index in range(*match.span())}
    for match in _INVISIBLE.finditer(text):
        if match.start() not in needed and not _is_needed_joiner(text, match.start()):
            return match.start()
    return None


def _is_needed_joiner(text: str, index: int) -> bool:
    """RFC 5892's contexts, and a joiner before a virama, which Bengali and Sinhala use."""
    if text[index] not in _JOINERS or index == 0:
        return False
    if index + 1 < len(text) and unicodedata.combining(text[index + 1]) == _VIRAMA_COMBINING_CLASS:
        return True
    try:
        return valid_contextj(text, index)
    except ValueError:  # The preceding code point is unassigned or for private use.
        return False
