import base64
import json

import httpx
from hypothesis import given, settings
from hypothesis import strategies as st

from app.api.body import BodyParser
from app.api.requests import EnrollRequest
from benchmarks.server.harness import make_photo
from tests.serving import parse_problem

IMAGE = make_photo()
# Bytes after the end of a JPEG are ignored. These make its base64 need padding.
IMAGE += bytes((1 - len(IMAGE)) % 3)
TEXT = base64.b64encode(IMAGE).decode()
WRAPPED = base64.encodebytes(IMAGE).decode()


def encode_form(**arguments):
    request = httpx.Request("POST", "http://localhost", **arguments)
    return request.headers["content-type"], request.read()


FORM_TYPE, FORM = encode_form(files={"image": IMAGE})


def replace_disposition(options):
    return {"content": FORM.replace(b'name="image"; filename="upload"', options, 1)}


EQUIVALENT_BODIES = {
    "base64": {"json": {"image": TEXT}},
    "no padding": {"json": {"image": TEXT.rstrip("=")}},
    "line breaks": {"json": {"image": WRAPPED}},
    "Windows line breaks": {"json": {"image": WRAPPED.replace("\n", "\r\n")}},
    "line breaks pasted by a shell": {"content": f'{{"image": "{WRAPPED}"}}'},
    "data URL": {"json": {"image": f"data:image/jpeg;base64,{TEXT}"}},
    "data URL of the wrong type": {"json": {"image": f"data:;charset=utf-8;base64,{WRAPPED}"}},
    "URL-safe alphabet": {"json": {"image": base64.urlsafe_b64encode(IMAGE).decode()}},
    "nulls": {"json": {"image": TEXT, "method": None}},
    "JSON with a BOM": {"content": json.dumps({"image": TEXT}).encode("utf-8-sig")},
    "JSON sent by curl -d": {
        "content": json.dumps({"image": TEXT}),
        "headers": {"content-type": "application/x-www-form-urlencoded"},
    },
    "wrong name and type": {"files": {"image": ("notes.txt", IMAGE, "text/plain")}},
    "name in another script": {"files": {"image": ('写真 «я»; "x".jpg', IMAGE)}},
    "no file name": {"files": {"image": (None, IMAGE)}},
    "base64 in a form": {"files": {"image": (None, WRAPPED)}},
    "base64 in a file": {"files": {"image": ("photo.b64", TEXT)}},
    "blank inputs": {"files": {"image": IMAGE}, "data": {"method": "", "face": ""}},
    "form with no content type": {"content": FORM},
    "form with no boundary": {"content": FORM, "headers": {"content-type": "multipart/form-data"}},
    "form called JSON": {"content": FORM, "headers": {"content-type": "application/json"}},
    "names as .NET writes them": replace_disposition(
        b"name=image; filename=a.jpg; filename*=utf-8''a.jpg"
    ),
    "file name in Windows-1252": replace_disposition(b'name="image"; filename="J\xf6rg.jpg"'),
    "Windows path as the file name": replace_disposition(
        rb'name="image"; filename="C:\me\new.jpg"'
    ),
    "text before and after the form": {
        "content": [b"A form.\r\n" + FORM, b"The end.\r\n"],
        "headers": {"content-type": FORM_TYPE},
    },
    "chunked": {"content": [FORM[:10], FORM[10:]]},
}


def test_every_way_to_send_an_image_gives_the_same_answer(client):
    expected = client.post("/embed", files={"image": IMAGE}).raise_for_status().json()
    answers = {
        name: client.post("/embed", **body).json() for name, body in EQUIVALENT_BODIES.items()
    }
    assert {name: answer for name, answer in answers.items() if answer != expected} == {}


MISTAKES = [
    ({"files": {"image": (None, "me.jpg")}}, "-F image=@me.jpg"),
    ({"files": {"image": (None, "~/Bilder/Jörg 1.HEIC")}}, "-F image=@~/Bilder/Jörg 1.HEIC"),
    ({"files": {"image": (None, "photos/me")}}, "-F image=@photo.jpg"),
    ({"json": {"image": "/etc/face.png"}}, "base64"),
    ({"json": {"image": "https://example.invalid/a.jpg"}}, "opens no URL"),
    ({"json": {"image": "not base64!"}}, "base64"),
    ({"json": {"image": 7}}, "a file or a base64 string"),
    ({"json": [TEXT]}, "JSON object"),
    ({"json": {"image": [0] * 5000}}, "too many values"),
    ({"content": "[" * 5000}, "not valid JSON"),
    ({"content": '{"image": "\\ud800"}'}, "not valid JSON"),
    ({"data": {"image": "@me.jpg"}}, "curl -F image=@photo.jpg"),
    ({"content": IMAGE, "headers": {"content-type": "image/jpeg"}}, "curl -F image=@photo.jpg"),
    ({}, "empty"),
    ({"files": {"file": IMAGE}}, "The fields are: face, face_index, image, method"),
    ({"files": [("image", IMAGE)] * 2}, "Send it once"),
    ({"files": {"image": IMAGE}, "params": {"method": "mcs"}}, "not in the URL"),
    ({"content": FORM[:-50]}, "truncated"),
    ({"content": b"--x\r\n\x00: y\r\n\r\n"}, "malformed"),
]


def test_a_malformed_body_gets_a_message_that_says_what_to_do(client):
    for body, expected_hint in MISTAKES:
        response = client.post("/embed", **body)
        assert expected_hint in response.json()["detail"]
        assert parse_problem(response)[:2] == (422, "invalid_request")


def test_json_can_give_one_image_where_a_list_is_expected(client):
    assert client.post("/enroll", json={"subject": "a", "image": TEXT}).status_code == 201


def test_too_many_images_are_refused(client):
    for count, status in ((101, 422), (5000, 413)):
        response = client.post("/embed/batch", files=[("image", b"x")] * count)
        assert response.status_code == status and "100" in response.json()["detail"]


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.binary(min_size=1, max_size=200), min_size=1, max_size=4), st.integers(1, 99))
def test_chunk_boundaries_do_not_affect_the_fields(images, chunk_size):
    content_type, content = encode_form(
        data={"subject": "Zoë"}, files=[("image", image) for image in images]
    )
    body = BodyParser(content_type)
    for start in range(0, len(content), chunk_size):
        body.write_chunk(content[start : start + chunk_size])
    fields = body.parse_fields(EnrollRequest)
    assert (fields.subject, fields.image) == ("Zoë", images)
