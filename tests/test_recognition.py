"""Group photos, copies of a photo, default rates and audited decisions, through `Service`."""

from dataclasses import replace

import numpy as np
import pytest

from app import FaceChoice, errors
from tests.images import compose_scene, encode_image, open_image


@pytest.fixture
def service(open_service):
    return open_service()


@pytest.fixture(scope="module")
def group(astronaut, hopper):
    """By falling face size: Hopper, Hopper too dark to compare, and Collins."""
    dark = open_image(hopper).point(lambda level: level // 8)
    placements = (open_image(hopper), 1, (0, 0)), (dark, 0.8, (520, 0))
    return encode_image(
        compose_scene((1460, 600), *placements, (open_image(astronaut), 1, (940, 0)))
    )


def test_every_face_of_a_group_gets_an_answer_or_a_rejection(service, group, astronaut, hopper):
    service.enroll("hopper", [hopper], metadata={"rank": "admiral"})
    detected = service.detect(group).faces
    assert [face.index for face in detected] == [0, 1, 2]
    results = service.identify(group, face=FaceChoice.ALL).results
    assert [result.face.box for result in results] == [face.box for face in detected]
    assert [bool(result) for result in results] == [True, False, False]
    assert results[0].candidates[0].metadata == {"rank": "admiral"}
    assert (results[1].code, results[1].reasons) == ("low_quality", detected[1].quality.reasons)
    assert [(e.action, e.subject, e.outcome) for e in service.list_audit_events().events[1:]] == [
        ("identify", "hopper", "match"),
        ("identify", None, "low_quality"),
        ("identify", None, "no_match"),
        ("identify_all", None, "ok"),
    ]
    with pytest.raises(TypeError):
        bool(service.identify_all(astronaut))


def test_a_face_index_selects_the_face_and_keeps_the_gate(service, group, astronaut):
    assert service.verify(astronaut, group, reference_face_index=2)
    assert not service.verify(group, astronaut, face_index=0)
    service.enroll("collins", [group], face_index=2)
    assert service.identify(group, face_index=2)
    with pytest.raises(errors.DifferentPerson):
        service.enroll("collins", [group], face_index=0)
    assert service.enroll("collins", [group], face_index=0, force=True).face_count == 2
    for field, call in [
        ("image", lambda: service.embed(group, face_index=1)),
        ("face_index", lambda: service.embed(astronaut, face_index=1)),
        (
            "reference_face_index",
            lambda: service.verify(astronaut, astronaut, reference_face_index=-1),
        ),
        (
            "reference_face_index",
            lambda: service.verify(astronaut, subject="a", reference_face_index=0),
        ),
        ("face", lambda: service.embed(astronaut, face=FaceChoice.ALL)),
        ("face", lambda: service.identify(astronaut, face=FaceChoice.ALL, face_index=0)),
        ("limit", lambda: service.identify(astronaut, limit=0)),
    ]:
        with pytest.raises(errors.LarkfaceError) as refusal:
            call()
        assert refusal.value.field == field


def test_a_copy_of_any_enrolled_photo_is_the_same_photo(service, orl):
    paths = [orl / "s5" / path.name for path in sorted((orl / "s5").iterdir())]
    service.enroll_directory(orl / "s5", subject="all")
    service.enroll("first", paths[:1])
    image = open_image(paths[5].read_bytes())
    copy = encode_image(image.resize((2 * image.width, 2 * image.height)), quality=70)
    assert service.verify(copy, subject="all").same_photo is True
    assert service.verify(copy, paths[5]).same_photo is True
    for result in (service.verify(copy, subject="first"), service.verify(copy, paths[0])):
        assert (result.match, result.same_photo) == (True, False)
    assert service.verify(copy, reference_template=service.embed(copy).template).same_photo is None


def test_a_verification_is_logged_and_shows_metadata_only_on_a_match(service, astronaut, hopper):
    service.enroll("hopper", [hopper], metadata={"rank": "admiral"}, collection="navy")
    with service.audit_as(key="door", request_id="7"):
        results = [
            service.verify(x, subject="hopper", collection="navy") for x in (hopper, astronaut)
        ]
        with pytest.raises(errors.UnsupportedImage):
            service.verify(b"%PDF", subject="hopper", collection="navy")
    assert [result.metadata for result in results] == [{"rank": "admiral"}, None]
    _, *events = service.list_audit_events(subject="hopper", collection="navy").events
    assert [event.outcome for event in events] == ["match", "no_match", "unsupported_image"]
    assert {(event.key, event.request_id) for event in events} == {("door", "7")}
    for event, result in zip(events, results, strict=False):
        assert (event.score, event.threshold, event.model) == (
            result.score,
            result.threshold,
            result.model,
        )
    with pytest.raises(errors.UnknownSubject):
        service.verify(hopper, subject="hopper")
    assert service.identify(hopper).faces_searched == 0


def test_each_answer_uses_its_methods_default_rate(open_service, models, hopper):
    method = replace(models.get_method("mcs"), default_fmr=0.02)
    service = open_service(replace(models, methods=models.methods | {"mcs": method}))
    template = service.embed(hopper, method="mcs").template
    for answer in (
        service.verify(hopper, hopper, method="mcs"),
        service.verify(hopper, reference_template=template),
        service.compare([template], [template]),
    ):
        assert (answer.fmr, answer.threshold) == (0.02, method.calibration.get_threshold(0.02))
    assert service.identify(hopper, method="mcs").fmr == 0.02
    assert service.verify(hopper, hopper, method="mcs", fmr=0.001).fmr == 0.001
    listed = {info.name: info.default_fmr for info in service.methods().methods}
    assert (listed["mcs"], listed["lark-plus"]) == (0.02, 0.001)


def test_the_inner_product_of_the_search_vectors_is_the_score(service, astronaut, hopper):
    """This also guards the quantised index, which assumes the same scorer."""
    scored_methods = []
    for method in service.models.methods:
        probe, reference = service.embed_batch([astronaut, hopper], method=method)
        if probe.probe_vector is not None:
            [[score]] = service.compare([probe.template], [reference.template]).scores
            product = np.dot(probe.probe_vector, reference.reference_vector)
            assert product == pytest.approx(score, abs=1e-5)
            scored_methods.append(method)
    assert "lark-plus" in scored_methods


def test_a_path_a_pillow_image_and_an_array_are_images(service, hopper, tmp_path):
    image = open_image(hopper)
    image.save(path := tmp_path / "hopper.png")
    enrolment = service.enroll("hopper", [path, str(path), image, np.asarray(image)])
    assert enrolment.face_count == 1
    with pytest.raises(errors.InvalidRequest, match="cannot be read") as refusal:
        service.verify(image, tmp_path / "missing.png")
    assert refusal.value.field == "reference"
    with pytest.raises(errors.InvalidRequest, match="a list"):
        service.enroll("hopper", str(path))
