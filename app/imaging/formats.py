"""File signatures, of the accepted formats and of common files that are not images."""

import re

from app.errors import UnsupportedImage

# Pillow's names, apart from HEIC. JPEG includes MPO, and PPM includes PGM. The first match counts.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF.{4}WEBP",
    # AVIF shares the general brands of HEIF, and then lists its own.
    "AVIF": rb".{4}ftyp(?:avi[fs]|m[is]f1.{0,32}avi[fs])",
    "HEIC": rb".{4}ftyp(?:he[iv]|m[is]f1)",
    "JPEG2000": rb"\xffO\xffQ|\0\0\0\x0cjP  ",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{13}\0\0\0",
    "GIF": rb"GIF8",
    "PPM": rb"P[1-6f]\s",
}
FORMATS = tuple(_SIGNATURES)

_UNSUPPORTED_SIGNATURES = {
    rb"\s*%PDF": "a PDF. Export the page as a picture, or take a photo of it",
    rb"PK\x03\x04": "a ZIP archive or an office document",
    rb"(?is).{0,300}<svg": "an SVG drawing",
    rb"(?is)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)": "a web page, perhaps a failed download",
    rb"(?s).{4}ftyp(isom|mp4|qt|M4V|3gp)|\x1aE\xdf\xa3|RIFF.{4}AVI": "a video",
    rb"\xff\x0a|\0\0\0\x0cJXL ": "a JPEG XL image, which is not supported",
    rb"8BPS": "a Photoshop document",
    rb"version https://git-lfs": "a Git LFS pointer, not the photo itself",
    rb"data:image|/9j/|iVBORw0K": "base64 text, where the image's own bytes are expected",
}


def identify_format(data: bytes) -> str:
    """The entry of FORMATS that `data` is in. Raises UnsupportedImage if there is none."""
    for format_name, signature in _SIGNATURES.items():
        if re.match(signature, data, re.DOTALL):
            return format_name
    kinds = (kind for each, kind in _UNSUPPORTED_SIGNATURES.items() if re.match(each, data[:512]))
    raise UnsupportedImage(
        f"The file is {next(kinds, 'not an image in a supported format')}. "
        "Send a JPEG, PNG, HEIC, WebP, AVIF, JPEG 2000, TIFF, BMP, GIF or PGM file."
    )
