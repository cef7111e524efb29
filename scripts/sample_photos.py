"""Write three photos to try the service with: `uv run python scripts/sample_photos.py [DIR]`.

Both faces are in the public domain and come with the development dependencies, so nothing is
downloaded: Eileen Collins (NASA) with scikit-image, and Grace Hopper (US Navy) with matplotlib.
"""

import io
import sys
from importlib.resources import files
from pathlib import Path

from PIL import Image, ImageEnhance


def _read_package_image(package: str, path: str) -> Image.Image:
    return Image.open(io.BytesIO((files(package) / path).read_bytes())).convert("RGB")


def _encode_jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=92)
    return file.getvalue()


def make_sample_photos() -> dict[str, bytes]:
    """JPEG files by name. `collins-2.jpg` is `collins.jpg` tilted, cropped and dimmed."""
    collins = _read_package_image("skimage", "data/astronaut.png")
    tilted = collins.rotate(8, Image.Resampling.BICUBIC, center=(224, 120)).crop((90, 20, 370, 300))
    return {
        "collins.jpg": _encode_jpeg(collins),
        "collins-2.jpg": _encode_jpeg(ImageEnhance.Brightness(tilted).enhance(0.8)),
        "hopper.jpg": _encode_jpeg(
            _read_package_image("matplotlib", "mpl-data/sample_data/grace_hopper.jpg")
        ),
    }


if __name__ == "__main__":
    output_directory = Path(sys.argv[1] if len(sys.argv) > 1 else "samples")
    output_directory.mkdir(parents=True, exist_ok=True)
    for name, data in make_sample_photos().items():
        (output_directory / name).write_bytes(data)
        print(output_directory / name)
