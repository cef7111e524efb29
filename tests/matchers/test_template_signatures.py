"""What a template's signature covers, its stored format, and which keys sign and verify."""

import base64
import hmac
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from pydantic import SecretStr

from app.errors import InvalidRequest, StaleTemplate
from app.matchers.signing import TemplateSigner, read_template_method


def make_signer(key=None, stored_keys=()):
    return TemplateSigner(key and SecretStr(key), lambda: list(stored_keys))


def make_vector(method):
    return np.linspace(-1, 1, method.matcher.template_size, dtype=np.float32)


@pytest.fixture
def method(models):
    return models.get_method()


# These sizes need 0, 1 and 2 characters of base64 padding.
@pytest.mark.parametrize("size", [2, 4, 3])
def test_the_format_that_callers_store_is_stable(method, size):
    method = replace(method, load_matcher=lambda: SimpleNamespace(template_size=size))
    vector, prefix = make_vector(method), f"{method.name}.{method.model}."
    payload = vector.astype("<f4").tobytes()
    tag = hmac.digest(b"key", prefix.encode() + payload, "sha256")[:16]
    template = prefix + base64.urlsafe_b64encode(payload + tag).decode().rstrip("=")
    signer = make_signer("key")
    assert signer.sign_template(vector, method) == template
    assert read_template_method(template) == method.name
    rows = signer.verify_templates([template, f" {template}\n"], method)
    np.testing.assert_array_equal(rows, [vector, vector])


def test_a_template_verifies_whatever_its_last_character(method):
    method = replace(method, load_matcher=lambda: SimpleNamespace(template_size=2))
    signer, vectors = make_signer("key"), np.arange(2000, dtype=np.float32).reshape(-1, 2)
    templates = [signer.sign_template(vector, method) for vector in vectors]
    assert len({template[-1] for template in templates}) == 64
    np.testing.assert_array_equal(signer.verify_templates(templates, method), vectors)


@pytest.mark.parametrize("change", [{"name": "other"}, {"model": "0123abcd"}])
def test_a_template_cannot_be_relabelled_for_another_method_or_model(method, change):
    signer, other = make_signer("key"), replace(method, **change)
    template = signer.sign_template(make_vector(method), method)
    with pytest.raises(StaleTemplate, match="Embed the photo again"):
        signer.verify_templates([template], other)
    relabelled = f"{other.name}.{other.model}.{template.rpartition('.')[2]}"
    with pytest.raises(InvalidRequest, match="altered"):
        signer.verify_templates([relabelled], other)


def test_other_text_is_not_a_template():
    with pytest.raises(InvalidRequest, match="not a template"):
        read_template_method("photo.jpg")


@pytest.mark.parametrize(("configured_key", "signing_key"), [("set", "set"), (None, "first")])
def test_the_configured_key_signs_and_otherwise_the_first_stored_one(
    method, configured_key, signing_key
):
    signer, vector = make_signer(configured_key, ["first", "second"]), make_vector(method)
    expected = make_signer(signing_key).sign_template(vector, method)
    assert signer.sign_template(vector, method) == expected
    signer.verify_templates([make_signer("second").sign_template(vector, method)], method)
    assert signer.sign_template(vector, method) == expected


def test_a_key_that_is_stored_later_verifies(method):
    stored_keys = ["first"]
    signer, vector = make_signer(None, stored_keys), make_vector(method)
    template = make_signer("imported").sign_template(vector, method)
    with pytest.raises(InvalidRequest, match="another installation"):
        signer.verify_templates([template], method)
    stored_keys.append("imported")
    np.testing.assert_array_equal(signer.verify_templates([template], method), [vector])


def test_a_configured_key_needs_no_database(method):
    signer = TemplateSigner(SecretStr("key"), lambda: pytest.fail("The stored keys were read."))
    vector = make_vector(method)
    template = signer.sign_template(vector, method)
    np.testing.assert_array_equal(signer.verify_templates([template], method), [vector])
