import base64

import pytest
import schemathesis

from app import errors
from benchmarks.server import generated
from benchmarks.server.harness import make_photo


@pytest.fixture
def document(client):
    return client.get("/openapi.json").json()


def test_every_error_has_an_example(document):
    described = {
        code
        for methods in document["paths"].values()
        for operation in methods.values()
        for status, response in operation["responses"].items()
        if int(status) >= 400
        for code in response["content"]["application/problem+json"]["examples"]
    }
    offline_errors = {errors.ConfigurationError, errors.DatasetError, errors.ModelError}
    raised = {error.code for error in set(errors.LarkfaceError.__subclasses__()) - offline_errors}
    assert described == raised


def test_images_are_files_in_forms_and_base64_in_json(document):
    schemas = document["components"]["schemas"]
    assert schemas["VerifyForm"]["properties"]["reference"]["format"] == "binary"
    assert schemas["EnrollForm"]["properties"]["image"]["items"]["format"] == "binary"
    assert schemas["VerifyRequest"]["properties"]["image"]["contentEncoding"] == "base64"
    for path in ("/verify", "/embed", "/embed/batch", "/enroll", "/identify", "/explain"):
        media_types = document["paths"][path]["post"]["requestBody"]["content"]
        assert list(media_types) == ["multipart/form-data", "application/json"]


def test_real_answers_fit_the_document(client, document):
    """Generated requests hold no face, so they never get these answers."""
    schema = schemathesis.openapi.from_dict(document)
    schema.validate()
    image = base64.b64encode(make_photo()).decode()
    template = client.post("/embed", json={"image": image}).json()["template"]
    for path, body in {
        "/enroll": {"image": [image], "subject": "a"},
        "/verify": {"image": image, "subject": "a"},
        "/embed": {"image": image},
        "/embed/batch": {"image": [image, "AAAA"]},
        "/identify": {"image": image},
        "/explain": {"image": image, "reference": image},
        "/compare": {"probes": [template], "references": [template]},
    }.items():
        response = client.post(path, json=body)
        assert response.is_success
        assert schema[path]["POST"].is_valid_response(response), path


def test_generated_requests_get_documented_answers(server, tmp_path):
    report = generated.run_schemathesis(server, tmp_path, examples=10)
    assert report.returncode == 0, report.stdout
