"""`if service.verify(a, b):` must never accept two different people."""

import pytest


def test_a_verification_is_true_only_for_a_match(open_service, astronaut, astronaut_again, hopper):
    service = open_service()
    assert service.verify(astronaut, astronaut_again)
    assert not service.verify(astronaut, hopper)


def test_an_identification_and_its_candidates_are_true_only_for_a_match(
    open_service, astronaut, hopper
):
    service = open_service()
    assert not service.identify(hopper)
    service.enroll("collins", [astronaut])
    assert not service.identify(hopper)
    service.enroll("hopper", [hopper])
    identification = service.identify(hopper)
    assert identification
    assert [bool(candidate) for candidate in identification.candidates] == [True, False]


def test_a_comparison_has_no_truth_value(open_service, astronaut, hopper):
    service = open_service()
    comparison = service.compare(
        *([service.embed(image).template] for image in (astronaut, hopper))
    )
    with pytest.raises(TypeError, match="threshold"):
        bool(comparison)
