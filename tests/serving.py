"""Fixtures for the gallery and the server: both databases, a service, and an HTTP client."""

import http.client
import json
import os
import socket
import time
import uuid
from contextlib import ExitStack, closing

import psycopg
import pytest
from fastapi.testclient import TestClient


@pytest.fixture
def postgres_url():
    """An empty database on the server that LARKFACE_TEST_POSTGRES names."""
    server = os.environ.get("LARKFACE_TEST_POSTGRES")
    if not server:
        pytest.skip("needs a PostgreSQL URL in LARKFACE_TEST_POSTGRES")
    name = f"larkface_test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    yield f"{server.rpartition('/')[0]}/{name}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'data' / 'gallery.sqlite'}"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def open_service(models, tmp_path):
    """A function from settings to a service, which is closed after the test."""
    from app.service import Service
    from app.settings import Settings

    with ExitStack() as stack:

        def create_service(models=models, **settings):
            settings = Settings(**{"data_dir": tmp_path / "data"} | settings)
            return stack.enter_context(closing(Service(settings, models)))

        yield create_service


@pytest.fixture
def open_client(models, tmp_path):
    """A function from settings to a client of the application, which calls from `caller`."""
    from app.main import create_app
    from app.settings import Settings

    with ExitStack() as stack:

        def create_client(caller="127.0.0.1", **settings):
            app = create_app(Settings(**{"data_dir": tmp_path / "data"} | settings), models)
            client = TestClient(app, base_url="http://127.0.0.1:8000", client=(caller, 50000))
            return stack.enter_context(client)

        yield create_client


@pytest.fixture
def client(open_client):
    return open_client()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real server process, shared by the tests that neither stop it nor fill its gallery."""
    from benchmarks.server.harness import Server

    with Server(tmp_path_factory.mktemp("server"), upload_seconds=3) as process:
        yield process


def parse_problem(response):
    """The status, code and field of a response, which must be a problem document."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    problem = response.json()
    assert problem["status"] == response.status_code
    assert problem["title"] and problem["detail"]
    return response.status_code, problem["code"], problem.get("field")


def send_bytes(server, data):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(data)
    return connection


def read_response(connection):
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        if response.status >= 400:
            assert response.headers["content-type"] == "application/problem+json"
        return response.status, json.loads(response.read()).get("code")


def make_auth_headers(key):
    return {"authorization": f"Bearer {key}"}


def wait_until(condition, timeout_seconds=30):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"The condition was false for {timeout_seconds} s."
        time.sleep(0.02)
