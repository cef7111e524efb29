from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.api.body_budget import BodyBudget, Upload
from app.errors import Overloaded

MB = 10**6


def start_upload(budget, megabytes, age_seconds=0):
    upload = Upload(abort=lambda: None)
    upload.start_time -= age_seconds
    budget.reserve_bytes(upload, megabytes * MB)
    return upload


def test_complete_large_bodies_leave_memory_for_small_ones():
    budget = BodyBudget(200 * MB, 100 * MB)
    budget.finish_upload(start_upload(budget, 100))
    with pytest.raises(Overloaded):
        start_upload(budget, 100)
    budget.finish_upload(start_upload(budget, 60))
    assert not any(start_upload(budget, 10).is_evicted for _ in range(4))


def test_a_large_body_evicts_a_small_one_only_if_that_has_stalled():
    budget = BodyBudget(100 * MB, 100 * MB)
    slow = start_upload(budget, 5, age_seconds=60)
    with pytest.raises(Overloaded):
        start_upload(budget, 100)
    assert not slow.is_evicted
    slow.last_chunk_time -= 30
    start_upload(budget, 100)
    assert slow.is_evicted


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 60))))
def test_the_budget_is_never_exceeded_and_is_all_returned(chunks):
    budget = BodyBudget(200 * MB, 100 * MB)
    uploads = [Upload(abort=lambda: None) for _ in range(6)]
    for index, megabytes in chunks:
        with suppress(Overloaded):
            budget.reserve_bytes(uploads[index], megabytes * MB)
        assert sum(upload.byte_count for upload in uploads) <= 200 * MB
    for upload in uploads:
        budget.release_upload(upload)
    assert start_upload(budget, 150).byte_count == 150 * MB
