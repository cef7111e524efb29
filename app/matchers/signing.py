"""Serialising templates as the signed strings that callers store.

Scorers do not validate template values. Scaled or crafted values can match any face, and no bound
excludes that for every method, so each string carries an HMAC.
"""

import base64
import hmac
import re
from collections.abc import Callable, Sequence

import numpy as np
from pydantic import SecretStr

from app.arrays import Floats
from app.errors import InvalidRequest, StaleTemplate
from app.matchers.method import Method

TAG_BYTES = 16
_TEMPLATE = re.compile(r"([\w-]{1,40})\.([0-9a-f]{1,64})\.([\w-]+)", re.ASCII)


def _compute_tag(key: str, method: Method, payload: bytes) -> bytes:
    message = f"{method.name}.{method.model}.".encode() + payload
    return hmac.digest(key.encode(), message, "sha256")[:TAG_BYTES]


def _parse_template(template: str) -> tuple[str, ...]:
    parts = _TEMPLATE.fullmatch(template.strip())
    if parts is None:
        raise InvalidRequest("This is not a template. Send the `template` string from /embed.")
    return parts.groups()


def read_template_method(template: str) -> str:
    return _parse_template(template)[0]


class TemplateSigner:
    """Signs with `key`, or else with the first key stored in the database."""

    def __init__(self, key: SecretStr | None, load_stored_keys: Callable[[], list[str]]) -> None:
        self._load_stored_keys = load_stored_keys
        self._configured_keys = [] if key is None else [key.get_secret_value()]
        self._keys = self._configured_keys

    def sign_template(self, vector: Floats, method: Method) -> str:
        payload = vector.astype("<f4").tobytes()
        key = (self._keys or self._reload_keys())[0]
        text = base64.urlsafe_b64encode(payload + _compute_tag(key, method, payload)).rstrip(b"=")
        return f"{method.name}.{method.model}.{text.decode()}"

    def verify_templates(self, templates: Sequence[str], method: Method) -> Floats:
        """A row per template."""
        payload = bytearray().join(
            self._verify_template(template, method) for template in templates
        )
        return np.frombuffer(payload, "<f4").reshape(-1, method.matcher.template_size)

    def _verify_template(self, template: str, method: Method) -> bytes:
        name, model, text = _parse_template(template)
        if (name, model) != (method.name, method.model):
            raise StaleTemplate(
                f"The template was made by {name} {model}, not by {method.name} {method.model}. "
                "Embed the photo again."
            )
        # This length is invalid in base64, so the template was truncated.
        signed = base64.urlsafe_b64decode(text + "==") if len(text) % 4 != 1 else b""
        payload, tag = signed[:-TAG_BYTES], signed[-TAG_BYTES:]

        def is_signed_with(keys: list[str]) -> bool:
            return any(hmac.compare_digest(tag, _compute_tag(key, method, payload)) for key in keys)

        # An import may have added keys since they were last read.
        if not (is_signed_with(self._keys) or is_signed_with(self._reload_keys())):
            raise InvalidRequest(
                "The template was altered or truncated, or another installation made it. "
                "Installations share templates through one database or one LARKFACE_TEMPLATE_KEY."
            )
        return payload

    def _reload_keys(self) -> list[str]:
        self._keys = self._configured_keys + self._load_stored_keys()
        return self._keys
