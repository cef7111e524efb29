"""Streaming parser for multipart and JSON bodies.

FastAPI's parser accepts one media type per route, and spools uploads to disk.
"""

import io
import re

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header
from pydantic import ValidationError
from pydantic_core import from_json

from app.api.images import MAX_PATH_BYTES
from app.api.problems import convert_validation_errors
from app.api.requests import IMAGE_FIELDS, MAX_BASE64_BYTES, MAX_IMAGES, MAX_TEMPLATES, RequestBody
from app.errors import InvalidRequest, TooLarge
from app.imaging.limits import MAX_BYTES

MAX_PARTS = MAX_IMAGES + 10
# Parsed JSON can take far more memory than its text, so its values are counted first.
MAX_JSON_VALUES = 4 * MAX_TEMPLATES

_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*(?=[{\[])")
_FIRST_BOUNDARY = re.compile(rb"--([ -~]{1,70})\r\n")
_MAX_FIRST_LINE_BYTES = 80
_USAGE_HINT = (
    "Send a multipart form, as in `curl -F image=@photo.jpg` (not `-d` or `--data-binary`), "
    "or a JSON object with each image as base64."
)


class _MultipartForm:
    """Collects the parts of a multipart body from its chunks."""

    def __init__(self, boundary: bytes | str) -> None:
        self.parts: list[tuple[str, bytes | str]] = []
        # Latin-1 decodes any bytes, and a filename can be in any encoding.
        self.parser = PushMultipartParser(boundary, header_charset="latin-1")
        self._name, self._is_upload = "", False
        # Unlike a bytearray, it becomes `bytes` without a copy.
        self._content = io.BytesIO()

    def write_chunk(self, chunk: bytes) -> None:
        for event in self.parser.parse(chunk):
            if isinstance(event, MultipartSegment):
                self._begin_part(event)
            elif event is None:
                self._end_part()
            else:
                self._append_data(event)

    def _begin_part(self, segment: MultipartSegment) -> None:
        if len(self.parts) == MAX_PARTS:
            raise TooLarge(f"The form has too many parts. Send {MAX_IMAGES} images at most.")
        self._name, self._is_upload = segment.name or "", bool(segment.filename)

    def _append_data(self, data: bytes) -> None:
        self._content.write(data)
        size = self._content.tell()
        if size > MAX_BYTES and (size > MAX_BASE64_BYTES or not data.isascii()):
            detail = f"The file is larger than the limit of {MAX_BYTES // 10**6} MB."
            raise TooLarge(detail, self._name)

    def _end_part(self) -> None:
        content, self._content = self._content.getvalue(), io.BytesIO()
        if self._name in IMAGE_FIELDS and (self._is_upload or len(content) > MAX_PATH_BYTES):
            self.parts.append((self._name, content))
            return
        try:
            self.parts.append((self._name, content.decode()))
        except UnicodeDecodeError:
            # Validation rejects a misnamed upload, and lists the valid field names.
            self.parts.append((self._name, content))


class BodyParser:
    """Detects the format from the content, since clients often send a wrong Content-Type."""

    def __init__(self, content_type: str) -> None:
        self._content_type = content_type
        self._form: _MultipartForm | None = None
        self._text = bytearray()

    def write_chunk(self, chunk: bytes) -> None:
        try:
            if self._form is None:
                self._text += chunk
                if not (boundary := self._find_boundary()):
                    return
                self._form, chunk = _MultipartForm(boundary), bytes(self._text)
                self._text.clear()
            # The multipart parser treats an empty chunk as EOF.
            if chunk:
                self._form.write_chunk(chunk)
        except MultipartError as error:
            raise InvalidRequest(f"The multipart form is malformed: {error}.") from None

    def _find_boundary(self) -> bytes | str | None:
        """From the first line, else from Content-Type after `_MAX_FIRST_LINE_BYTES`."""
        if first_line := _FIRST_BOUNDARY.match(self._text):
            return bytes(first_line[1])
        if len(self._text) < _MAX_FIRST_LINE_BYTES:
            return None
        options: dict[str, str] = parse_options_header(self._content_type)[1]
        return options.get("boundary")

    def clear_buffers(self) -> None:
        """Free the content now, even if a traceback still refers to this object."""
        self._form, self._text = None, bytearray()

    def parse_fields[F: RequestBody](self, body_type: type[F]) -> F:
        values = (
            self._parse_json() if self._form is None else _parse_form_values(self._form, body_type)
        )
        try:
            return body_type.model_validate(values)
        except ValidationError as error:
            raise convert_validation_errors(
                error.errors(include_input=False), body_type.model_fields
            ) from None

    def _parse_json(self) -> object:
        start = _JSON_START.match(self._text)
        if start is None:
            reason = "is neither a form nor JSON" if self._text else "is empty"
            raise InvalidRequest(f"The body {reason}. {_USAGE_HINT}")
        if self._text.count(b",") > MAX_JSON_VALUES:
            raise InvalidRequest(
                f"The JSON has too many values. Send {MAX_IMAGES} images as base64 strings, or "
                f"two lists of {MAX_TEMPLATES:,} `template` strings, at most."
            )
        del self._text[: start.end()]
        # `base64 photo.jpg`, pasted between quotes by a shell, contains raw line breaks.
        self._text = self._text.translate(None, b"\r\n")
        try:
            values = from_json(self._text)
        except ValueError as error:
            raise InvalidRequest(f"The body is not valid JSON: {error}.") from None
        self._text.clear()
        return values


def _parse_form_values(form: _MultipartForm, body_type: type[RequestBody]) -> dict[str, object]:
    try:
        form.parser.close()
    except MultipartError:
        raise InvalidRequest("The multipart form is truncated.") from None
    by_name: dict[str, list[bytes | str]] = {}
    for name, value in form.parts:
        # Browsers and Swagger UI send the inputs that were left blank.
        if value != "":
            by_name.setdefault(name, []).append(value)
    values: dict[str, object] = {}
    for name, occurrences in by_name.items():
        if name in body_type.find_list_fields():
            values[name] = occurrences
        elif len(occurrences) == 1:
            values[name] = occurrences[0]
        else:
            raise InvalidRequest(f"`{name}` was sent {len(occurrences)} times. Send it once.", name)
    return values
