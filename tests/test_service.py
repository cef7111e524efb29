import base64
import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from app import errors
from app.background import TemplateRebuildTask
from app.faces.crop import encode_face_crop
from benchmarks.server.harness import make_photo
from tests.serving import wait_until


@pytest.fixture
def service(open_service):
    return open_service()


@pytest.fixture(scope="module")
def dark_image(astronaut):
    """A face that can be found, but is too dark to compare."""
    file = io.BytesIO()
    Image.open(io.BytesIO(astronaut)).point(lambda level: level // 10).save(file, "JPEG")
    return file.getvalue()


def replace_default_method(models, **changes):
    default = replace(models.get_method(), **changes)
    return replace(models, methods=models.methods | {default.name: default})


def test_a_photo_a_subject_and_a_template_give_one_answer(open_service, database_url, samples):
    service, reference = open_service(database_url=database_url), samples["collins.jpg"]
    service.enroll("collins", [reference])
    template = service.embed(reference).template
    assert len(template) <= 2000
    for name, same in (("collins-2.jpg", True), ("hopper.jpg", False)):
        direct = service.verify(samples[name], reference)
        assert direct.match is same
        for arguments in ({"subject": "collins"}, {"reference_template": template}):
            other = service.verify(samples[name], **arguments)
            assert (other.match, other.threshold) == (same, direct.threshold)
            assert other.score == pytest.approx(direct.score, abs=1e-3)


def test_every_method_serves_a_subject_enrolled_once(service, astronaut, hopper):
    service.enroll("collins", [astronaut])
    service.enroll("hopper", [hopper])
    for method in service.models.methods:
        assert service.verify(astronaut, subject="collins", method=method, fmr=0.01).match
        assert not service.verify(hopper, subject="collins", method=method).match
        assert service.identify(hopper, method=method).candidates[0].subject == "hopper"
        template = service.embed(hopper, method=method).template
        assert service.compare([template], [template]).method == method


def test_verifying_two_photos_touches_no_database(service, tmp_path, astronaut):
    service.verify(astronaut, astronaut)
    assert not (tmp_path / "data").exists()


def test_every_call_applies_the_quality_gate(service, dark_image, astronaut):
    service.enroll("collins", [astronaut])
    calls = [
        ("image", lambda: service.verify(dark_image, astronaut)),
        ("reference", lambda: service.verify(astronaut, dark_image)),
        ("image", lambda: service.verify(dark_image, subject="collins")),
        ("image", lambda: service.embed(dark_image)),
        ("reference", lambda: service.explain(astronaut, dark_image)),
        ("image", lambda: service.identify(dark_image)),
        ("image", lambda: service.enroll("collins", [dark_image], force=True)),
    ]
    for field, call in calls:
        with pytest.raises(errors.LowQuality) as refusal:
            call()
        assert refusal.value.field == field and refusal.value.reasons


def test_more_faces_raise_the_threshold(service, astronaut):
    thresholds = []
    for variant in range(3):
        service.enroll("collins", [make_photo(variant=variant)])
        thresholds.append(service.verify(astronaut, subject="collins").threshold)
    assert thresholds[0] < thresholds[1] < thresholds[2]
    service.enroll("hopper", [make_photo("hopper")])
    found = service.identify(astronaut)
    assert found.faces_searched == 4 and found.threshold >= thresholds[0]
    assert [(c.subject, c.match) for c in found.candidates] == [
        ("collins", True),
        ("hopper", False),
    ]


def test_the_search_threshold_rises_with_the_gallery_below_the_lowest_point(service, astronaut):
    fmr = service.models.get_method().calibration.points[0].fmr
    calibration = service.models.get_method().calibration
    for variant in range(3):
        service.enroll("collins", [make_photo(variant=variant)])
    found = service.identify(astronaut, fmr=fmr)
    assert found.threshold == calibration.compute_search_threshold(fmr, 3)
    thresholds = [calibration.compute_search_threshold(0.001, 10**n) for n in range(2, 9)]
    assert np.all(np.diff(thresholds) > 0)


def test_one_bad_image_enrols_none(service, astronaut):
    with pytest.raises(errors.UnsupportedImage) as refusal:
        service.enroll("collins", [astronaut, b"%PDF"])
    assert refusal.value.detail.startswith("Image 2 of 2")
    assert service.subjects().total == 0


def test_the_same_photo_adds_nothing_even_with_other_metadata(service, astronaut):
    (first,) = service.enroll("collins", [astronaut]).faces
    commented = astronaut[:2] + b"\xff\xfe\x00\x08secret" + astronaut[2:]
    again = service.enroll("collins", [astronaut, commented])
    assert first.added and again.face_count == 1
    assert [(face.id, face.added) for face in again.faces] == [(first.id, False)] * 2


def test_the_gallery_keeps_no_metadata(service, astronaut, tmp_path):
    service.enroll("collins", [astronaut[:2] + b"\xff\xfe\x00\x0c48.85N2.3E" + astronaut[2:]])
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").iterdir())
    assert b"collins" in stored and b"48.85N" not in stored


def test_someone_else_needs_force(service, astronaut, astronaut_again, hopper):
    with pytest.raises(errors.DifferentPerson):
        service.enroll("collins", [astronaut, hopper])
    service.enroll("collins", [astronaut])
    with pytest.raises(errors.DifferentPerson):
        service.enroll("collins", [astronaut_again, hopper])
    assert service.enroll("collins", [astronaut_again]).face_count == 2
    assert service.enroll("collins", [hopper], force=True).face_count == 3


def test_two_people_who_race_for_one_id_do_not_share_it(service, astronaut, hopper):
    with ThreadPoolExecutor(2) as pool:
        for name in map(str, range(10)):
            futures = [pool.submit(service.enroll, name, [image]) for image in (astronaut, hopper)]
            outcomes = {type(each.exception()) for each in futures}
            assert outcomes == {type(None), errors.DifferentPerson}


def test_a_second_photo_is_rarely_refused_and_an_impostor_always_is(service, orl):
    people = [
        sorted(directory.iterdir()) for directory in sorted(orl.iterdir()) if directory.is_dir()
    ]
    refused = {"same": [], "other": []}
    for number, photos in enumerate(people):
        for kind, second in (("same", photos[5]), ("other", people[number - 1][5])):
            try:
                service.enroll(f"{kind}{number}", [photos[0].read_bytes(), second.read_bytes()])
                refused[kind].append(False)
            except errors.DifferentPerson:
                refused[kind].append(True)
            except errors.LowQuality, errors.NoFace:
                continue
    assert len(refused["same"]) >= 20
    assert np.mean(refused["same"]) <= 0.05
    assert all(refused["other"])


def test_a_new_model_needs_no_new_enrolment(open_service, models, database_url, samples):
    before = open_service(database_url=database_url)
    before.enroll("collins", [samples["collins.jpg"]])
    before.enroll("hopper", [samples["hopper.jpg"]])
    template = before.embed(samples["collins.jpg"]).template

    after = open_service(
        replace_default_method(models, model="0123456789abcdef"), database_url=database_url
    )
    assert after.verify(samples["collins-2.jpg"], subject="collins").match
    with pytest.raises(errors.StaleTemplate):
        after.verify(samples["collins.jpg"], reference_template=template)

    def is_rebuilt():
        return all(
            entry.vector
            for entry in after.templates.read_entries_after(
                "default", 0, 9, after.models.get_method()
            )
        )

    assert not is_rebuilt()
    with TemplateRebuildTask(after):
        wait_until(is_rebuilt)
    assert after.identify(samples["hopper.jpg"]).candidates[0].match
    assert not after.enroll("collins", [samples["collins.jpg"]]).faces[0].added


@pytest.mark.parametrize(
    "alter",
    [
        lambda numbers: numbers * 1000,
        lambda numbers: numbers * np.nan,
        lambda numbers: np.append(numbers[:-1], np.float32(1e-9)),
        lambda numbers: numbers[:-1],
        lambda numbers: np.tile(numbers, 2),
        lambda numbers: numbers[:0],
    ],
)
def test_an_altered_template_is_refused(service, astronaut, hopper, alter):
    genuine = service.embed(hopper).template
    prefix, _, text = genuine.rpartition(".")
    signed = base64.urlsafe_b64decode(text + "==")
    altered = alter(np.frombuffer(signed[:-16], "<f4")).astype("<f4").tobytes() + signed[-16:]
    forged = f"{prefix}.{base64.urlsafe_b64encode(altered).decode().rstrip('=')}"
    with pytest.raises(errors.InvalidRequest, match="altered") as refusal:
        service.verify(astronaut, reference_template=forged)
    assert refusal.value.field == "reference_template"
    with pytest.raises(errors.InvalidRequest, match="altered") as refusal:
        service.compare([genuine], [genuine, forged])
    assert refusal.value.field == "references"


def test_a_template_truncated_anywhere_is_refused(service, hopper):
    template = service.embed(hopper).template
    for length in (*range(40), *range(len(template) - 8, len(template))):
        with pytest.raises(errors.InvalidRequest):
            service.compare([template], [template[:length]])


def test_a_template_of_an_unknown_method_is_stale(service, hopper):
    template = "retired." + service.embed(hopper).template.partition(".")[2]
    with pytest.raises(errors.StaleTemplate):
        service.verify(hopper, reference_template=template)


def test_templates_are_portable_with_the_database_or_the_key(open_service, hopper, tmp_path):
    first = open_service()
    template = first.embed(hopper).template
    assert open_service().verify(hopper, reference_template=template).match

    elsewhere = open_service(data_dir=tmp_path / "elsewhere")
    with pytest.raises(errors.InvalidRequest, match="LARKFACE_TEMPLATE_KEY"):
        elsewhere.verify(hopper, reference_template=template)
    first.export_gallery(tmp_path / "backup.zip")
    elsewhere.import_gallery(tmp_path / "backup.zip")
    assert elsewhere.verify(hopper, reference_template=template).match

    one, other = (open_service(data_dir=tmp_path / name, template_key="shared") for name in "ab")
    assert other.verify(hopper, reference_template=one.embed(hopper).template).match


def test_a_face_that_would_not_match_itself_is_not_enrolled(service, astronaut, monkeypatch):
    matcher = service.models.get_method().matcher
    outlier = matcher.embed(service.models.finder.find(astronaut))
    outlier[-1] += 2  # The score offset.
    monkeypatch.setattr(matcher, "embed", lambda face: outlier)
    with pytest.raises(errors.LowQuality) as refusal:
        service.enroll("collins", [astronaut], force=True)
    assert refusal.value.reasons == ("unusual",)
    assert service.subjects().total == 0


def test_a_face_whose_stored_crop_fails_the_gate_is_not_enrolled(
    service, astronaut, dark_image, monkeypatch
):
    dark_crop = encode_face_crop(service.models.finder.find(dark_image))
    monkeypatch.setattr("app.enrollment.encode_face_crop", lambda face: dark_crop)
    with pytest.raises(errors.LowQuality) as refusal:
        service.enroll("collins", [astronaut], force=True)
    assert refusal.value.field == "image"
    assert service.subjects().total == 0


def test_a_batch_returns_each_rejected_images_error_at_its_index(service, astronaut, dark_image):
    embedding, *failures = service.embed_batch([astronaut, dark_image, b"%PDF"])
    assert embedding == service.embed(astronaut)
    assert [error.code for error in failures] == ["low_quality", "unsupported_image"]
    assert [(error.__traceback__, error.__context__) for error in failures] == [(None, None)] * 2
    with pytest.raises(errors.InvalidRequest, match="method"):
        service.embed_batch([astronaut], method="retired")


def test_an_explanation_shows_each_face(service, astronaut, hopper):
    explanation, swapped = service.explain(astronaut, hopper), service.explain(hopper, astronaut)
    assert explanation.probe_face == swapped.reference_face != explanation.reference_face
