"""The walk-throughs and the pgvector recipe in docs/ work as they are printed."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from PIL import Image

from benchmarks.server.harness import Server
from tests.images import encode_image

DOCS = Path(__file__).parent.parent / "docs"
SEPARATOR = "\x1e"


def read_code(name, language):
    text = (DOCS / name).read_text(encoding="utf-8")
    return "".join(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))


def select_fields(actual, expected):
    """`actual` without the keys that `expected` omits, at any depth."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_fields(actual.get(key, actual), expected[key]) for key in expected}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(select_fields, actual, expected, strict=True))
    return actual


@pytest.fixture(scope="module")
def photos(lfw):
    first, second, stranger = (
        Image.open(lfw / name / f"{name}_{number:04}.jpg")
        for name, number in (("Abdullah_Gul", 13), ("Abdullah_Gul", 14), ("Al_Pacino", 1))
    )
    back = Image.new("RGB", (856, 540), "#dde4ea")
    card = back.copy()
    card.paste(first.resize((350, 350)), (30, 120))
    card.paste(first.resize((160, 160)), (660, 340))
    pair = Image.new("RGB", (550, 300), "gray")
    pair.paste(second.resize((300, 300)), (0, 0))
    pair.paste(stranger.resize((220, 220)), (320, 40))
    images = {
        "card.jpg": card,
        "back-of-card.jpg": back,
        "cropped-from-card.jpg": card.crop((60, 140, 350, 450)).resize((435, 465)),
        "selfie.jpg": second,
        "stranger.jpg": stranger,
        "ada.jpg": first,
        "ada-at-door.jpg": second,
        "two-at-door.jpg": pair,
    }
    return {name: encode_image(image, quality=90) for name, image in images.items()}


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("name", ["id-checks.md", "door-access.md"])
def test_a_walkthrough_gives_the_responses_in_its_comments(tmp_path, photos, name):
    for file_name, content in photos.items():
        (tmp_path / file_name).write_bytes(content)
    script = read_code(name, "sh")
    expected = [json.loads(comment) for comment in re.findall(r"(?m)^# (.*)", script)]
    script = re.sub(r"(?m)^# .*", f"printf '{SEPARATOR}'", script)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "LARKFACE_DATA_DIR": str(tmp_path / "data"),
    }
    with Server(tmp_path) as server:
        script = script.replace("http://127.0.0.1:8000", server.url)
        assert "http" not in script.replace(server.url, "")
        command = ["bash", "-ec", script]
        output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    responses = [json.loads(text[text.index("{") :]) for text in output.split(SEPARATOR)[:-1]]
    assert expected and select_fields(responses, expected) == expected


def test_the_pgvector_recipe_gives_the_scores_of_verify(postgres_url, open_service, photos, hopper):
    service, namespace = open_service(), {}
    exec(read_code("vector-database.md", "python"), namespace)
    recipe = SimpleNamespace(**namespace)
    with psycopg.connect(postgres_url, autocommit=True) as database:
        if not database.execute(
            "SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"
        ).rowcount:
            pytest.skip("needs the pgvector extension")
        recipe.create_table(database, len(service.embed(hopper).reference_vector))
        recipe.add_face(database, service, "hopper", hopper)
        recipe.add_face(database, service, "ada", photos["ada.jpg"])
        score = service.verify(photos["ada-at-door.jpg"], photos["ada.jpg"]).score
        # The second pass can use only the HNSW index.
        for setting in ("enable_indexscan = off", "enable_seqscan = off"):
            database.execute(f"RESET ALL; SET {setting}")
            match = recipe.find_match(database, service, photos["ada-at-door.jpg"], 2)
            assert match == ("ada", pytest.approx(score, abs=1e-5))
            assert recipe.find_match(database, service, photos["stranger.jpg"], 2) is None


def test_the_recipes_threshold_is_at_least_that_of_identify(models):
    calibration = models.get_method().calibration
    for face_count in (1, 100, 10**4, 10**6):
        threshold = calibration.get_threshold(0.001 / face_count)
        assert threshold >= calibration.compute_search_threshold(0.001, face_count)
