"""One Chromium and one server per module. Each test has its own collection."""

import shutil
import uuid
from contextlib import ExitStack

import cv2
import numpy as np
import pytest
from PIL import Image

from app.service import Service
from app.settings import Settings
from benchmarks.server.harness import Server
from tests.images import compose_scene, encode_image, open_image

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
ADMIN_KEY = "a-key-for-the-browser-tests-0123456789"
PREFIX = "/faces"
DESKTOP_VIEWPORT = {"width": 1000, "height": 700}


@pytest.fixture(scope="module")
def collins_retake(astronaut):
    """A non-rigid warp of `astronaut`: it matches, but is not reported as `same_photo`."""
    y, x = np.mgrid[:300, 80:380].astype(np.float32)
    pixels = np.asarray(open_image(astronaut))
    warped = cv2.remap(pixels, x + 2.5 * np.sin(y / 9), y + 2.5 * np.sin(x / 9), cv2.INTER_CUBIC)
    return encode_image(Image.fromarray(warped))


@pytest.fixture(scope="module")
def group_photo(astronaut, hopper):
    """Collins on the left (face 2) and Hopper on the right (face 1), of similar size."""
    placements = (open_image(astronaut), 1, (0, 0)), (open_image(hopper), 0.56, (600, 0))
    return encode_image(compose_scene((1024, 512), *placements))


@pytest.fixture(scope="module")
def browser(tmp_path_factory, collins_retake):
    """Chromium, with a fake camera that shows Collins."""
    executable = next(filter(None, map(shutil.which, BROWSERS)), None)
    if executable is None:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    video_path = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    video_path.write_bytes(encode_image(open_image(collins_retake).resize((480, 480))))
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={video_path}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=flags)


@pytest.fixture(scope="module")
def data_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("console")


@pytest.fixture(scope="module")
def console_server(browser, data_directory):
    settings = {"data_dir": data_directory, "api_keys": ADMIN_KEY, "root_path": PREFIX}
    with Server(data_directory, **settings) as server:
        yield server


@pytest.fixture(scope="module")
def service(console_server, data_directory, models):
    """The server's database, for seeding and for assertions."""
    with Service(Settings(data_dir=data_directory), models) as service:
        yield service


@pytest.fixture
def collection():
    return f"site-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def enroll(service, collection):
    def enroll_subject(subject, *images, **options):
        return service.enroll(subject, images, **{"collection": collection} | options)

    return enroll_subject


@pytest.fixture
def list_subjects(service, collection):
    """Returns a function that maps each subject id of the collection to its face count."""

    def list_face_counts():
        page = service.subjects(collection=collection)
        return {entry.subject: entry.face_count for entry in page.subjects}

    return list_face_counts


@pytest.fixture(scope="module")
def shared_page(browser):
    """Reused, since a new browser context costs as much CPU time as a typical test."""
    return browser.new_page(viewport=DESKTOP_VIEWPORT)


@pytest.fixture
def open_page(browser, shared_page, console_server, collection):
    """Page factory. Teardown asserts no script or CSP error, and no request outside the prefix.

    With `options` or `is_isolated`, the page has its own context, as the fake clock requires.
    """
    base_url = f"{console_server.url}{PREFIX}/"
    violations = []

    def record_request(request):
        if not request.url.startswith((base_url, "blob:", "data:")):
            violations.append(request.url)

    def record_message(message):
        # Chromium logs every 4xx response and network failure with this prefix.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            violations.append(message.text)

    def load_page(
        view="compare", key=ADMIN_KEY, collection=collection, is_isolated=False, **options
    ):
        page = shared_page
        if options or is_isolated:
            page = stack.enter_context(browser.new_page(**{"viewport": DESKTOP_VIEWPORT} | options))
        stack.callback(page.unroute_all)
        # Any document of the origin gives access to its sessionStorage.
        page.goto(f"{base_url}static/icon.svg")
        items = {"larkface-key": key, "larkface-collection": collection}
        page.evaluate(
            "(items) => { sessionStorage.clear(); Object.assign(sessionStorage, items); }",
            {name: value for name, value in items.items() if value},
        )
        for event, listener in (
            ("request", record_request),
            ("console", record_message),
            ("pageerror", lambda error: violations.append(error)),
        ):
            page.on(event, listener)
            stack.callback(page.remove_listener, event, listener)
        page.goto(f"{base_url}#{view}")
        page.locator("nav:visible, dialog[open]").wait_for()
        return page

    with ExitStack() as stack:
        yield load_page
    assert violations == []
