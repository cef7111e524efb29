"""The requests that /docs prefills succeed once their images are filled in."""

import base64
import json
import shutil

import pytest

from benchmarks.server.harness import make_photo


def test_every_json_example_succeeds(client):
    placeholders = {
        '"BASE64"': json.dumps(base64.b64encode(make_photo()).decode()),
        '"TEMPLATE"': json.dumps(
            client.post("/embed", files={"image": make_photo()}).json()["template"]
        ),
    }
    statuses = {}
    for path, operations in client.get("/openapi.json").json()["paths"].items():
        for method, operation in operations.items():
            if "requestBody" in operation:
                text = json.dumps(
                    operation["requestBody"]["content"]["application/json"]["example"]
                )
                for placeholder, value in placeholders.items():
                    text = text.replace(placeholder, value)
                url = path.format(subject="Grace Hopper")
                statuses[path] = client.request(method, url, content=text).status_code
    assert len(statuses) == 9 and set(statuses.values()) == {200, 201}, statuses


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_verify_succeeds_from_swagger_ui_as_a_form_and_as_json(server):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"{server.url}/docs#/faces/verify")
        operation = page.locator("#operations-faces-verify")

        def execute_request():
            with page.expect_response(f"{server.url}/verify") as response:
                operation.get_by_role("button", name="Execute").click()
            return response.value.json()

        operation.get_by_role("button", name="Try it out").click()
        file = {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": make_photo()}
        for index in range(2):
            operation.locator("input[type=file]").nth(index).set_input_files(file)
        assert execute_request()["match"]

        operation.get_by_label("Request content type").select_option("application/json")
        editor = operation.locator("textarea")
        assert json.loads(editor.input_value()) == {"image": "BASE64", "reference": "BASE64"}
        image = base64.b64encode(make_photo(side=160)).decode()
        editor.fill(editor.input_value().replace("BASE64", image))
        assert execute_request()["match"]
