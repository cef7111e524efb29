import random

import numpy as np
import pytest

from app.errors import InvalidRequest, Overloaded
from app.gallery.index import Timeouts
from app.gallery.rows import FaceRecord
from app.gallery.search import Searcher
from app.gallery.templates import REBUILD_BATCH, TemplateCache


def test_an_empty_gallery_has_no_candidates(replica):
    assert replica.search_faces(1) == ({}, 0)


def test_a_subject_is_listed_once_with_its_best_face(replica):
    replica.add_faces("ada", 1, 2, 3)
    replica.add_faces("bob", 4)
    replica.add_faces("eve", 5)
    best, searched = replica.search_faces(2, limit=2)
    assert searched == 5 and len(best) == 2
    assert next(iter(best.items())) == ("ada", pytest.approx(1))


@pytest.mark.parametrize("is_quantised", [True, False])
def test_the_next_search_sees_whatever_another_replica_did(
    open_replica, database_url, monkeypatch, is_quantised
):
    monkeypatch.setattr("app.gallery.index.has_offset_scorer", lambda method: is_quantised)
    monkeypatch.setattr("app.gallery.index.PAGE_BYTES", 3000)
    writer, reader = open_replica(database_url), open_replica(database_url)
    generator, enrolled = random.Random(0), {}
    for seed in range(80):
        name = f"s{generator.randrange(15)}"
        if name in enrolled and generator.random() < 0.4:
            writer.collection.delete_faces(name)
            del enrolled[name]
        else:
            writer.add_faces(name, seed)
            enrolled.setdefault(name, []).append(writer.make_vector(seed))
        if generator.random() < 0.3:
            probe = writer.make_vector(seed)
            expected = {name: max(v @ probe for v in each) for name, each in enrolled.items()}
            best, searched = reader.search_faces(seed)
            assert best == pytest.approx(expected, abs=1e-5)
            assert searched == sum(map(len, enrolled.values()))


def test_a_new_model_searches_all_faces_or_raises_overloaded(open_replica, database_url):
    open_replica(database_url).add_faces("ada", *range(40))
    upgraded = open_replica(database_url, model="new")
    with pytest.raises(Overloaded, match="rebuilt"):
        upgraded.search_faces(1, timeouts=Timeouts(lock=-1, rebuild=-1))
    assert upgraded.search_faces(1) == ({"ada": pytest.approx(1)}, 40)


def test_another_methods_index_refuses_to_exceed_the_memory_limit(replica, monkeypatch):
    monkeypatch.setattr("app.gallery.search.MAX_INDEX_BYTES", 600)
    replica.add_faces("ada", 1, 2, 3)
    assert replica.search_faces(1)[1] == 3
    replica.searcher = Searcher(replica.cache, default_method=None)
    with pytest.raises(InvalidRequest, match="2 faces at most"):
        replica.search_faces(1)


def test_the_least_recently_used_indexes_are_evicted(open_replica, sqlite_url, monkeypatch):
    monkeypatch.setattr("app.gallery.search.MAX_INDEX_BYTES", 10_000)
    replica = open_replica(sqlite_url)
    for seed in [*range(12), 0]:
        replica.collection = replica.gallery.get_collection(f"site-{seed}")
        replica.add_faces(f"guard-{seed}", seed)
        assert replica.search_faces(seed) == ({f"guard-{seed}": pytest.approx(1)}, 1)
        assert sum(index.byte_count for index in replica.searcher._indexes.values()) <= 10_000
    assert [name for name, _ in replica.searcher._indexes][-2:] == ["site-11", "site-0"]


def test_quantisation_does_not_change_the_result(open_replica, sqlite_url):
    """The scores differ by less than the quantisation error."""
    replica, generator = open_replica(sqlite_url), np.random.default_rng(0)
    probe = replica.make_vector(1000)
    vectors = np.stack([replica.make_vector(seed) for seed in range(60)])
    vectors[:, -1] = 2 * (vectors @ probe - generator.uniform(0.5, 0.5005, len(vectors)))
    for index, vector in enumerate(vectors):
        replica.add_records([FaceRecord(str(index), b"", "")], vector[None])
    scores = replica.method.matcher.compute_scores(probe[None], vectors)[0]
    expected = [str(index) for index in np.argsort(-scores)]
    assert list(replica.search_faces(1000, limit=3)[0]) == expected[:3]
    best, _ = replica.search_faces(1000, compute_min_score=lambda count: np.median(scores))
    assert list(best) == expected[:30]


def test_a_search_follows_a_rename_and_a_merge(replica):
    replica.add_faces("ada", 1)
    replica.add_faces("bob", 2)
    replica.search_faces(1)
    replica.update_subject("ada", "bob", merge=True)
    replica.update_subject("bob", "eve")
    assert replica.search_faces(1) == ({"eve": pytest.approx(1)}, 2)


def test_a_search_reuses_the_templates_that_another_replica_rebuilds(open_replica, sqlite_url):
    open_replica(sqlite_url).add_faces("ada", *range(3 * REBUILD_BATCH))
    searching, other = (open_replica(sqlite_url, model="new") for _ in range(2))

    def embed_after_other_replica(crop, method):
        list(other.cache.rebuild_templates(other.method))
        return searching.embed_crop(crop, method)

    cache = TemplateCache(searching.database, embed_after_other_replica)
    searching.searcher = Searcher(cache, searching.method)
    assert searching.search_faces(40) == ({"ada": pytest.approx(1)}, 3 * REBUILD_BATCH)
    assert searching.embed_count == REBUILD_BATCH
