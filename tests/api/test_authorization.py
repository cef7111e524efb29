"""Every operation of the OpenAPI document, with each role and with another collection's key."""

import base64

import pytest
from fastapi.routing import APIRoute
from starlette.routing import Mount, Route

from app.api.authentication import PUBLIC_PAGES
from app.gallery.keys import Role
from benchmarks.server.harness import enroll_subject, make_photo
from tests.serving import make_auth_headers, parse_problem

ROLES = ["verify", "identify", "enroll", "admin"]
HEALTH_CHECKS = {("get", "/healthz"), ("get", "/readyz")}
# In an order in which each succeeds after the others: the deletions are last.
LOWEST_ROLES = {
    ("get", "/methods"): "verify",
    ("get", "/metrics"): "verify",
    ("post", "/detect"): "verify",
    ("post", "/verify"): "verify",
    ("post", "/compare"): "verify",
    ("post", "/identify"): "identify",
    ("post", "/embed"): "identify",
    ("post", "/embed/batch"): "identify",
    ("post", "/explain"): "identify",
    ("get", "/subjects"): "enroll",
    ("get", "/subjects/{subject}"): "enroll",
    ("get", "/collections"): "enroll",
    ("get", "/subjects/{subject}/faces/{id}/image"): "admin",
    ("patch", "/subjects/{subject}"): "admin",
    ("delete", "/subjects/{subject}/faces/{id}"): "admin",
    ("delete", "/subjects/{subject}"): "admin",
    ("post", "/enroll"): "enroll",
    ("get", "/audit"): "admin",
    ("delete", "/collections/{collection}"): "admin",
}
IMAGE = base64.b64encode(make_photo()).decode()
METADATA = {"note": "confidential"}


class Deployment:
    """A service with a client that can build a valid request for any operation."""

    def __init__(self, client):
        self.client, self.service = client, client.app.state.service
        self.paths = client.get("/openapi.json").json()["paths"]
        template = self.service.embed(make_photo()).template
        self.bodies = {
            "/detect": {"image": IMAGE},
            "/verify": {"image": IMAGE, "subject": "ada"},
            "/compare": {"probes": [template], "references": [template]},
            "/identify": {"image": IMAGE},
            "/embed": {"image": IMAGE},
            "/embed/batch": {"image": [IMAGE]},
            "/explain": {"image": IMAGE, "reference": IMAGE},
            "/enroll": {"image": [IMAGE], "subject": "new"},
            "/subjects/{subject}": {"metadata": {"changed": True}},
        }

    def create_key(self, role, collection=None):
        return self.service.keys.create_key(f"{role}-{collection}", Role(role), collection)

    def enroll_ada(self, collection):
        """Returns the id of one of her two faces."""
        images = [make_photo(), make_photo(variant=1)]
        return (
            self.service.enroll("ada", images, metadata=METADATA, collection=collection).faces[0].id
        )

    def read_state(self, collection):
        page = self.service.subjects(collection=collection)
        return [self.service.subject(row.subject, collection=collection) for row in page.subjects]

    def has_collection_field(self, operation):
        method, path = operation
        return "gallery" in self.paths[path][method]["tags"] or path == "/verify"

    def send_request(self, operation, key, face_id, collection=None, own_collection="default"):
        method, path = operation
        fields = (
            {"collection": collection}
            if collection and self.has_collection_field(operation)
            else {}
        )
        arguments = {}
        if method == "post":
            arguments["json"] = self.bodies[path] | fields
        elif not path.startswith("/collections"):
            arguments["params"] = fields
        if method == "patch":
            arguments["json"] = self.bodies[path]
        url = path.format(subject="ada", id=face_id, collection=collection or own_collection)
        headers = make_auth_headers(key) if key else {}
        return self.client.request(method, url, headers=headers, **arguments)


@pytest.fixture
def deployment(open_client, database_url):
    return Deployment(open_client(database_url=database_url))


def test_the_table_and_the_document_list_the_same_operations_and_roles(client):
    documented = {
        (method, path): operation.get("x-role")
        for path, operations in client.get("/openapi.json").json()["paths"].items()
        for method, operation in operations.items()
    }
    assert documented == LOWEST_ROLES | dict.fromkeys(HEALTH_CHECKS)


def test_only_pages_bypass_the_authorization_dependency(client):
    """FastAPI applies dependencies to neither a mount nor a plain Starlette route."""
    paths = [
        route.path + "/" * isinstance(route, Mount)
        for route in client.app.routes
        if isinstance(route, Mount | Route) and not isinstance(route, APIRoute)
    ]
    assert "/static/" in paths and all(map(PUBLIC_PAGES.fullmatch, paths))


@pytest.mark.parametrize("scope", [None, "north"], ids=["all collections", "one collection"])
def test_each_role_may_use_its_operations_and_no_others(deployment, scope):
    face_id = deployment.enroll_ada("north")
    for role in ROLES:
        key = deployment.create_key(role, scope)
        for operation, lowest_role in LOWEST_ROLES.items():
            state = deployment.read_state("north")
            response = deployment.send_request(operation, key, face_id, "north")
            is_allowed = ROLES.index(role) >= ROLES.index(lowest_role)
            if is_allowed and not (scope and operation == ("get", "/metrics")):
                assert response.is_success, (role, operation, response.text)
            else:
                assert parse_problem(response) == (403, "forbidden", None), (role, operation)
                assert deployment.read_state("north") == state


def test_no_operation_accepts_a_missing_unknown_or_revoked_key(deployment):
    face_id = deployment.enroll_ada("default")
    revoked_key = deployment.create_key("admin")
    assert deployment.send_request(("get", "/subjects"), revoked_key, face_id).is_success
    deployment.service.keys.revoke_key("admin-None")
    for key in (None, "unknown", revoked_key):
        for operation in LOWEST_ROLES:
            response = deployment.send_request(operation, key, face_id)
            assert parse_problem(response) == (401, "unauthorized", None), operation
    assert all(deployment.client.get(path).is_success for _, path in HEALTH_CHECKS)


def test_naming_another_collection_fails_alike_whether_or_not_it_exists(deployment):
    face_id = deployment.enroll_ada("north")
    deployment.enroll_ada("default")
    state, key = deployment.read_state("north"), deployment.create_key("admin", "south")
    for operation in filter(
        deployment.has_collection_field, LOWEST_ROLES.keys() - {("get", "/collections")}
    ):
        responses = [
            deployment.send_request(operation, key, face_id, collection)
            for collection in ("north", "default", "absent", "South", "not a valid name!")
        ]
        assert parse_problem(responses[0]) == (403, "forbidden", "collection"), operation
        assert len({response.text for response in responses}) == 1, operation
    assert deployment.read_state("north") == state


def test_other_collections_do_not_affect_any_response_to_a_scoped_key(deployment):
    key = deployment.create_key("admin", "south")

    def send_all_requests(face_id):
        return {
            operation: deployment.send_request(operation, key, face_id, own_collection="south")
            for operation in LOWEST_ROLES
        }

    expected = send_all_requests("0" * 32)
    with deployment.service.audit_as(key="north-operator", request_id="north-request"):
        face_id = deployment.enroll_ada("north")
        deployment.enroll_ada("default")
    state = [deployment.read_state(name) for name in ("north", "default")]
    responses = send_all_requests(face_id)
    for operation, response in responses.items():
        assert response.status_code == expected[operation].status_code, operation
        assert not any(text in response.text for text in ("north", "confidential")), operation
        # These two contain times and random ids.
        if operation[1] not in ("/enroll", "/audit"):
            assert response.text == expected[operation].text, operation
    assert responses["post", "/enroll"].json()["possible_duplicates"] == []
    assert {event["collection"] for event in responses["get", "/audit"].json()["events"]} == {
        "south"
    }
    assert [deployment.read_state(name) for name in ("north", "default")] == state


def test_only_an_admin_may_force_a_face_into_a_subject(client):
    deployment = Deployment(client)
    deployment.enroll_ada("default")
    client.headers.update(make_auth_headers(deployment.create_key("enroll")))
    impostor = make_photo("hopper")
    assert parse_problem(enroll_subject(client, "ada", impostor))[1] == "different_person"
    forced = enroll_subject(client, "ada", impostor, force="true")
    assert parse_problem(forced) == (403, "forbidden", "force")
    assert client.get("/subjects/ada").json()["face_count"] == 2
    client.headers.update(make_auth_headers(deployment.create_key("admin")))
    assert enroll_subject(client, "ada", impostor, force="true").json()["face_count"] == 3


@pytest.mark.parametrize(
    ("path", "is_documented"), [("/new", True), ("/new", False), ("/static/new", True)]
)
def test_a_route_that_declares_no_role_is_refused_to_every_caller(open_client, path, is_documented):
    for client in (open_client(), open_client(api_keys="secret")):
        client.app.add_api_route(path, lambda: "data", include_in_schema=is_documented)
        # Ahead of the mount at /static.
        client.app.routes.insert(0, client.app.routes.pop())
        response = client.get(path, headers=make_auth_headers("secret"))
        assert parse_problem(response) == (403, "forbidden", None)
