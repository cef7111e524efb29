from tests.serving import parse_problem


def test_methods_come_with_their_measured_rates(client):
    methods = client.get("/methods").json()["methods"]
    assert [method["name"] for method in methods if method["default"]] == ["lark-plus"]
    for method in methods:
        fnmr = [point["fnmr"] for point in method["operating_points"]]
        assert fnmr == sorted(fnmr, reverse=True) and fnmr[0] > fnmr[-1]
        assert len(method["histogram"]["edges"]) == len(method["histogram"]["genuine"]) + 1


def test_the_page_may_load_only_from_its_own_host(client):
    page = client.get("/")
    policy = page.headers["content-security-policy"]
    assert page.headers["content-type"].startswith("text/html")
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_the_frameworks_own_errors_are_problems(client):
    assert parse_problem(client.get("/nowhere")) == (404, "not_found", None)
    assert parse_problem(client.get("/static/nowhere.js")) == (404, "not_found", None)
    wrong_method = client.get("/verify")
    assert parse_problem(wrong_method) == (405, "method_not_allowed", None)
    assert wrong_method.headers["allow"] == "POST"


def test_a_bug_gives_a_problem_that_reveals_nothing(client, monkeypatch, caplog):
    monkeypatch.setattr("app.service.Service.methods", lambda self: {}["private detail"])
    response = client.get("/methods")
    assert parse_problem(response) == (500, "internal_error", None)
    assert "private detail" not in response.text and "private detail" in caplog.text
    assert caplog.records[0].fields["request_id"] == response.headers["x-request-id"]


def test_a_request_id_is_echoed_only_when_it_is_plain(client):
    def get_request_id(sent):
        return client.get("/healthz", headers={"x-request-id": sent}).headers["x-request-id"]

    assert get_request_id("trace-42") == "trace-42"
    assert get_request_id('"} <script>').isalnum()


def test_the_service_is_ready_once_its_database_is(open_client, tmp_path):
    (tmp_path / "volume").write_text("a file where the directory is expected")
    client = open_client(data_dir=tmp_path / "volume" / "data")
    assert parse_problem(client.get("/readyz")) == (503, "storage_unavailable", None)
    assert client.get("/healthz").status_code == 200
    (tmp_path / "volume").unlink()
    assert client.get("/readyz").status_code == 200
