"""Process isolation, and the fixtures for real faces, shipped models and optional data sets."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest
import xdist

from scripts.sample_photos import make_sample_photos
from tests.postgres_cluster import run_postgres_cluster

pytest_plugins = ["tests.serving"]

MAX_WORKER_COUNT = 2


def pytest_xdist_auto_num_workers(config):
    """No workers for named paths, nor with an external PostgreSQL server that tests may stop."""
    if config.option.file_or_dir or os.environ.get("LARKFACE_TEST_PG_CTL"):
        return 0
    return min(MAX_WORKER_COUNT, os.process_cpu_count())


def pytest_xdist_setupnodes():
    """Workers inherit these, so that BLAS and PyTorch threads do not oversubscribe the cores."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(name, "1")


def pytest_sessionstart(session):
    """Give each process that runs tests its own Numba cache and PostgreSQL cluster."""
    if xdist.is_xdist_controller(session):
        return
    if xdist.is_xdist_worker(session):
        # Numba does not lock its cache index, so concurrent writers can mix up signatures.
        name = f"numba-{xdist.get_xdist_worker_id(session)}"
        os.environ["NUMBA_CACHE_DIR"] = str(session.config.cache.mkdir(name))
    if bin_directory := os.environ.get("LARKFACE_TEST_POSTGRES_BIN"):
        # Some tests stop or suspend the server, which would fail those in another process.
        stack = ExitStack()
        session.config.add_cleanup(stack.close)
        os.environ |= stack.enter_context(run_postgres_cluster(bin_directory))


@pytest.fixture(scope="session", autouse=True)
def _isolate_settings(tmp_path_factory):
    """Hide the developer's settings and gallery from the tests and their child processes."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("LARKFACE_") and not name.startswith("LARKFACE_TEST_"):
                patch.delenv(name)
        patch.setenv("LARKFACE_DATA_DIR", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(autouse=True)
def _isolate_data_dir(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LARKFACE_DATA_DIR", str(tmp_path_factory.mktemp("data")))


@pytest.fixture(scope="session")
def samples():
    return make_sample_photos()


@pytest.fixture(scope="session")
def astronaut(samples):
    """Eileen Collins, as a JPEG of 512 x 512."""
    return samples["collins.jpg"]


@pytest.fixture(scope="session")
def astronaut_again(samples):
    """The same photo tilted, cropped and dimmed."""
    return samples["collins-2.jpg"]


@pytest.fixture(scope="session")
def hopper(samples):
    """Grace Hopper, as a JPEG of 512 x 600."""
    return samples["hopper.jpg"]


@pytest.fixture(scope="session")
def models():
    from app.model_store.loading import Models

    return Models.load()


@pytest.fixture(scope="session")
def finder():
    from app.faces.find import FaceFinder
    from app.model_store.directory import SHIPPED_MODEL_DIR

    return FaceFinder(SHIPPED_MODEL_DIR)


@pytest.fixture(scope="session")
def shared_file():
    """A function that resolves a path in LARKFACE_TEST_DATA, and skips if it does not exist."""

    def get_path(relative_path):
        root = os.environ.get("LARKFACE_TEST_DATA")
        if not root or not Path(root, relative_path).exists():
            pytest.skip(f"needs {relative_path} in LARKFACE_TEST_DATA")
        return Path(root, relative_path)

    return get_path


@pytest.fixture(scope="session")
def lfw(shared_file):
    return shared_file("data/lfw")


@pytest.fixture(scope="session")
def orl(shared_file):
    return shared_file("data/orl")
