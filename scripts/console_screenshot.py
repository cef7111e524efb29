"""Make the README's screenshot: `uv run python -m scripts.console_screenshot [OUTPUT_PATH]`.

It needs `chromium` on the PATH, and runs its own server on a temporary gallery.
"""

import io
import shutil
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from benchmarks.server.harness import Server, enroll_subject
from scripts.sample_photos import make_sample_photos

DEFAULT_OUTPUT_PATH = Path(__file__).parent.parent / "docs" / "console.webp"


def compose_group_photo(samples: dict[str, bytes]) -> bytes:
    """Both sample portraits side by side, as a PNG file."""
    collins, hopper = (Image.open(io.BytesIO(samples[f"{n}.jpg"])) for n in ("collins", "hopper"))
    canvas = Image.new("RGB", (960, 600))
    canvas.paste(collins.resize((480, 600), box=(90, 0, 360, 337)))
    canvas.paste(hopper, (480, 0))
    file = io.BytesIO()
    canvas.save(file, "PNG")
    return file.getvalue()


def capture_identify_view(url: str, photo: bytes) -> bytes:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1180, "height": 720}, device_scale_factor=1.5)
        page.goto(f"{url}/#identify")
        page.locator("#identify").wait_for()
        page.locator("#identify input[type=file]").set_input_files(
            {"name": "group.png", "mimeType": "image/png", "buffer": photo}
        )
        expect(page.locator("#identify .thumbnail img")).to_have_count(2, timeout=60_000)
        expect(page.locator("#identify .face-label")).to_have_count(2, timeout=60_000)
        return page.screenshot()


def write_screenshot(output_path: Path) -> None:
    samples = make_sample_photos()
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server:
        with server.open_client() as client:
            enroll_subject(client, "Eileen Collins", samples["collins-2.jpg"]).raise_for_status()
            enroll_subject(client, "Grace Hopper", samples["hopper.jpg"]).raise_for_status()
        screenshot = capture_identify_view(server.url, compose_group_photo(samples))
    Image.open(io.BytesIO(screenshot)).save(output_path, quality=80)


if __name__ == "__main__":
    write_screenshot(Path(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_OUTPUT_PATH)
