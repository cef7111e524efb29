"""Photos composed from LFW's, in which the face that must be selected is known."""

import io
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageEnhance

from app.errors import LarkfaceError
from app.faces.find import FaceFinder
from app.imaging.geometry import Box
from app.offline.datasets.splits import Photo, limit_per_subject

LFW_SIDE = 250
HEAD = (55, 35, 195, 215)
Composite = tuple[Image.Image, Box | None]
"""The photo, and the region of the face to select. None where it must be refused."""


def load_portraits(finder: FaceFinder, photos: list[Photo], count: int = 400) -> list[Image.Image]:
    """One photo each of people whose face is the only one, and passes the quality gate."""
    portraits = []
    for photo in limit_per_subject(photos, 1)[:count]:
        with suppress(LarkfaceError):
            if not finder.find(photo.path.read_bytes()).quality.reasons:
                portraits.append(Image.open(photo.path).convert("RGB"))
    return portraits


def _make_canvas(size: tuple[int, int], rng: Generator) -> Image.Image:
    return Image.new("RGB", size, tuple(rng.integers(150, 240, 3).tolist()))


def _paste_image(canvas: Image.Image, image: Image.Image, x: float, y: float) -> Box:
    canvas.paste(image, (int(x), int(y)))
    return Box(x + image.width / 3, y + image.height / 3, image.width / 3, image.height / 3)


def make_bystander(people: list[Image.Image], rng: Generator) -> Composite:
    """A large face at any angle but upright, and a small upright one."""
    canvas, side = _make_canvas((1000, 700), rng), int(rng.integers(180, 300))
    degrees = rng.choice([90, 180, 270, rng.uniform(30, 330)])
    _paste_image(canvas, people[1].resize((side, side)), 700, rng.uniform(0, 700 - side))
    return canvas, _paste_image(canvas, people[0].resize((700, 700)).rotate(degrees), 0, 0)


def make_contact_sheet(people: list[Image.Image], rng: Generator) -> Composite:
    """9 to 64 faces. In half of the sheets each has its own quarter turn."""
    columns, rows = rng.integers(3, 9, 2).tolist()
    side, turn_count = int(rng.integers(110, LFW_SIDE + 1)), rng.choice([1, 4])
    canvas = _make_canvas((columns * side, rows * side), rng)
    for index in range(columns * rows):
        tile = people[index].resize((side, side)).rotate(90 * rng.integers(turn_count))
        _paste_image(canvas, tile, index % columns * side, index // columns * side)
    return canvas, None


def make_id_card(people: list[Image.Image], rng: Generator) -> Composite:
    """A portrait and its faded grey copy, at 50 to 95% of its size."""
    canvas, head = _make_canvas((860, 540), rng), people[0].crop(HEAD)
    grey, white = ImageEnhance.Color(head).enhance(0), Image.new("RGB", head.size, "white")
    scale = 1.8 * rng.uniform(0.5, 0.95)
    ghost = Image.blend(grey, white, rng.uniform(0.2, 0.6))
    _paste_image(canvas, ghost.resize([round(scale * side) for side in head.size]), 600, 200)
    ImageDraw.Draw(canvas).text((320, 60), "IDENTITY CARD\nNo. 0123 4567", "black", font_size=34)
    return canvas, _paste_image(canvas, head.resize((252, 324)), 40, 120)


def make_two_people(people: list[Image.Image], rng: Generator) -> Composite:
    """An ID card's layout with a second person, any way up, in place of the copy."""
    canvas = _make_canvas((860, 540), rng)
    first, second = (each.crop(HEAD).resize((252, 324)) for each in people[:2])
    _paste_image(canvas, first, 40, 120)
    _paste_image(canvas, second.rotate(90 * rng.integers(4), expand=True), 500, 120)
    return canvas, None


def make_small_face(people: list[Image.Image], rng: Generator) -> Composite:
    """A face with 17 to 25 pixels between the eyes, in 8 or 12 megapixels."""
    size, side = ((3840, 2160), (4000, 3000))[rng.integers(2)], int(rng.integers(105, 150))
    canvas, corner = _make_canvas(size, rng), rng.uniform(0, np.subtract(size, side))
    return canvas, _paste_image(canvas, people[0].resize((side, side)), *corner)


KINDS: dict[str, Callable[[list[Image.Image], Generator], Composite]] = {
    "bystander": make_bystander,
    "contact sheet": make_contact_sheet,
    "ID card": make_id_card,
    "two people": make_two_people,
    "small face": make_small_face,
}


def judge_composite(finder: FaceFinder, kind: str, portraits: list[Image.Image], seed: int) -> str:
    """`right face`, `wrong face`, or the code of the refusal."""
    rng = np.random.default_rng(seed)
    image, expected = KINDS[kind]([portraits[i] for i in rng.permutation(len(portraits))], rng)
    image.save(file := io.BytesIO(), "JPEG", quality=92)
    try:
        face = finder.find(file.getvalue())
    except LarkfaceError as error:
        return error.code
    if face.quality.reasons:
        return "low_quality"
    x, y = face.box.x + face.box.width / 2, face.box.y + face.box.height / 2
    inside = (
        expected and 0 < x - expected.x < expected.width and 0 < y - expected.y < expected.height
    )
    return "right face" if inside else "wrong face"
