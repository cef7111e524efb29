"""Every file format and layout gives the decision of the clean JPEG, in upright coordinates."""

import numpy as np
import pytest
from PIL import Image, ImageDraw
from PIL.ImageOps import mirror

from app.faces.points import get_five_points
from app.imaging.geometry import Box, get_box_size
from app.service import Service
from tests.images import build_png, compose_scene, encode_image, encode_with_orientation, open_image

# Eileen Collins's pupils in her photo.
EYES = np.array([(203, 101), (246, 103)])


def convert_to_16_bit_grey(image, white=65_535):
    return Image.fromarray((np.asarray(image.convert("L")) * (white / 255)).astype(np.uint16))


def encode_16_bit_png(image):
    samples = (np.asarray(image).astype(np.uint16) * 257).astype(">u2")
    return build_png(image.size, 16, 2, b"".join(b"\0" + row.tobytes() for row in samples))


def add_oval_alpha(image, mode):
    """Transparent outside an oval round the head."""
    mask = Image.new("L", image.size, 0)
    ImageDraw.Draw(mask).ellipse((100, -40, 350, 300), fill=255)
    image = image.convert(mode)
    image.putalpha(mask)
    return image


ENCODERS = {
    "HEIC": lambda image: encode_image(image, "HEIF"),
    "HEIC with an orientation": lambda image: encode_with_orientation(image, 6, "HEIF"),
    "MPO": lambda image: encode_image(image, "MPO", save_all=True, append_images=[mirror(image)]),
    "AVIF": lambda image: encode_image(image, "AVIF", speed=10),
    "WebP": lambda image: encode_image(image, "WEBP"),
    "lossless WebP with alpha": lambda image: encode_image(
        add_oval_alpha(image, "RGB"), "WEBP", lossless=True, method=0
    ),
    "TIFF": lambda image: encode_image(image, "TIFF", compression="tiff_lzw"),
    "CMYK TIFF": lambda image: encode_image(image.convert("CMYK"), "TIFF"),
    "Lab TIFF": lambda image: encode_image(image.convert("LAB"), "TIFF"),
    "12-bit TIFF": lambda image: encode_image(convert_to_16_bit_grey(image, 4095), "TIFF"),
    "float TIFF": lambda image: encode_image(image.convert("F").point(lambda v: v / 255), "TIFF"),
    "BMP": lambda image: encode_image(image, "BMP"),
    "GIF": lambda image: encode_image(image, "GIF"),
    "animated GIF": lambda image: encode_image(
        image, "GIF", save_all=True, append_images=[mirror(image)]
    ),
    "PGM": lambda image: encode_image(image.convert("L"), "PPM"),
    "16-bit PGM": lambda image: encode_image(convert_to_16_bit_grey(image), "PPM"),
    "progressive JPEG": lambda image: encode_image(image, progressive=True),
    "CMYK JPEG": lambda image: encode_image(image.convert("CMYK")),
    "grey JPEG": lambda image: encode_image(image.convert("L")),
    "JPEG with a video after it": lambda image: encode_image(image) + b"\0\0\0\x18ftypmp42" * 999,
    "PNG with alpha": lambda image: encode_image(add_oval_alpha(image, "RGB"), "PNG"),
    "grey PNG with alpha": lambda image: encode_image(add_oval_alpha(image, "L"), "PNG"),
    "PNG with a palette": lambda image: encode_image(image.quantize(), "PNG"),
    "PNG with a palette and alpha": lambda image: encode_image(
        add_oval_alpha(image, "RGB").quantize(), "PNG"
    ),
    "16-bit grey PNG": lambda image: encode_image(convert_to_16_bit_grey(image), "PNG"),
    "16-bit colour PNG": encode_16_bit_png,
} | {
    f"EXIF orientation {n}": lambda image, n=n: encode_with_orientation(image, n)
    for n in range(1, 9)
}


@pytest.fixture(scope="module")
def collins(astronaut):
    return open_image(astronaut)


@pytest.fixture(scope="module")
def assert_collins(models, astronaut_again, hopper):
    """Asserts that a file matches Collins and not Hopper, with eye landmarks at `eyes`."""
    service = Service(models=models)

    def assert_collins(data, eyes=EYES):
        result = service.verify(data, astronaut_again)
        assert result.match
        assert not service.verify(data, hopper).match
        face = result.faces["image"]
        eye_distance = np.linalg.norm(eyes[0] - eyes[1])
        found = get_five_points(np.array(face.landmarks))[:2]
        assert np.linalg.norm(found - eyes, axis=1).max() < 0.15 * eye_distance
        box = Box(**dict(face.box))
        assert ((eyes > box[:2]) & (eyes < np.add(box[:2], box[2:]))).all()
        assert 1.6 < get_box_size(box) / eye_distance < 3.3

    return assert_collins


@pytest.mark.parametrize("encoder_name", ENCODERS)
def test_file_formats(assert_collins, collins, encoder_name):
    assert_collins(ENCODERS[encoder_name](collins))


@pytest.mark.parametrize("degrees", [90, 180, 270, 30, -30])
def test_rotated_with_no_tag(assert_collins, collins, degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    eyes = (EYES - 255.5) @ np.array([[cos, -sin], [sin, cos]]) + 255.5
    assert_collins(encode_image(collins.rotate(degrees, Image.Resampling.BICUBIC)), eyes)


@pytest.mark.parametrize("zoom", [1, 8])
def test_a_face_that_fills_the_frame(assert_collins, collins, zoom):
    face = collins.crop((176, 70, 276, 182))
    assert_collins(encode_image(face.resize((100 * zoom, 112 * zoom))), (EYES - (176, 70)) * zoom)


@pytest.mark.parametrize(
    ("size", "zoom", "corner"),
    [
        pytest.param((4000, 3000), 12, (-700, 0), id="12 megapixels, near"),
        pytest.param((4000, 3000), 1, (2900, 1800), id="12 megapixels, far"),
        pytest.param((8000, 6000), 16, (0, 500), id="48 megapixels, near"),
        pytest.param((8000, 6000), 1.2, (1100, 3700), id="48 megapixels, far"),
        pytest.param((14_000, 2200), 2, (11_000, 900), id="panorama"),
    ],
)
def test_large_photos(assert_collins, collins, size, zoom, corner):
    upper_body = collins.crop((0, 0, 400, 300))
    assert_collins(
        encode_image(compose_scene(size, (upper_body, zoom, corner))), (EYES + 0.5) * zoom + corner
    )


def test_a_large_photo_with_an_orientation(assert_collins, collins):
    assert_collins(
        encode_with_orientation(compose_scene((3000, 4000), (collins, 3, (900, 1500))), 6),
        EYES * 3 + (900, 1500),
    )


def test_an_id_card_with_its_ghost_portrait(assert_collins, collins):
    head = collins.crop((135, 10, 315, 240))
    ghost = Image.blend(head.convert("L").convert("RGB"), Image.new("RGB", head.size, "white"), 0.3)
    card = compose_scene(
        (1012, 638), (head, 1.7, (40, 150)), (ghost, 0.8, (830, 400)), background="ivory"
    )
    lines = "IDENTITY CARD\nCOLLINS, EILEEN\nNo. 0123 4567 89"
    ImageDraw.Draw(card).multiline_text((400, 150), lines, fill="black", font_size=40)
    assert_collins(encode_image(card), (EYES - (135, 10)) * 1.7 + (40, 150))


def test_a_bystander_in_the_background(assert_collins, collins, hopper):
    photo = collins.copy()
    photo.paste(open_image(hopper).reduce(4), (370, 20))
    assert_collins(encode_image(photo))
