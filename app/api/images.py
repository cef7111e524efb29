"""Decoding an image field: an uploaded file, base64 or a data URL."""

import base64
import re

from app.errors import InvalidRequest

MAX_PATH_BYTES = 4096

_DATA_URL_PREFIX = re.compile(rb"\s*data:[^,]{0,200},")
# No image format begins like this.
_BASE64_FILE = re.compile(rb"\s*(data:[^,]{0,200},|[\w+/-]{60})")
_URL = re.compile(rb"(?i)\s*[a-z]{1,10}://")
_FILE_NAME = re.compile(rb"@.*|.*\.\w{2,5}\s*")
_TO_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")


def decode_image_field(value: bytes | str, field: str = "image") -> bytes:
    """A string is base64, and so is an upload that matches `_BASE64_FILE`."""
    if isinstance(value, str):
        return _decode_base64(value.encode(), field)
    return _decode_base64(value, field) if _BASE64_FILE.match(value[:300]) else value


def _decode_base64(text: bytes, field: str) -> bytes:
    if _URL.match(text):
        raise InvalidRequest("The service opens no URL. Send the image itself.", field)
    if len(text) <= MAX_PATH_BYTES and _FILE_NAME.fullmatch(text):
        name = text.decode(errors="replace").strip().lstrip("@")
        raise InvalidRequest(
            f"`{field}` is a filename, not the file's content. With curl, put @ before the name: "
            f"`-F {field}=@{name}`. In JSON, send the content as base64.",
            field,
        )
    if prefix := _DATA_URL_PREFIX.match(text):
        text = text[prefix.end() :]
    digits = text.translate(_TO_STANDARD_ALPHABET, b" \t\r\n").rstrip(b"=")
    try:
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise InvalidRequest(
            f"`{field}` is neither a file nor valid base64. With curl: `-F {field}=@photo.jpg`.",
            field,
        ) from None
