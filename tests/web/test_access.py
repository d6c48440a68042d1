import socket

import pytest

from tests.web.serving import serving

ASK = "/sparql?query=ASK%7B%7D"
PATHS = (ASK, "/", "/runs", "/static/frame.css", "/nowhere")
FRIEND = "https://friend.example"


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.1:8000", "[::1]:8000"])
def test_loopback_names_are_served(server, host):
    assert server.get(ASK, headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example", "a@localhost", ""]
)
def test_another_name_for_the_server_is_refused(server, host):
    statuses = {server.get(path, headers={"Host": host}).status_code for path in PATHS}
    assert statuses <= {400, 403}


@pytest.mark.parametrize("origin", ["https://evil.example", "null", "http://127.0.0.1:1"])
def test_another_origin_is_refused(server, origin):
    response = server.post("/sparql", data={"query": "ASK {}"}, headers={"Origin": origin})
    assert response.status_code == 403
    assert "access-control-allow-origin" not in response.headers


def test_its_own_origin_is_served(server):
    assert server.get(ASK, headers={"Origin": server.url}).status_code == 200


def test_another_site_may_link_to_a_page_but_not_embed_an_answer(server):
    def status(destination):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        return server.get(ASK, headers=headers).status_code

    assert [status(each) for each in ("document", "image", "script")] == [200, 403, 403]


def test_every_response_is_under_the_content_security_policy(server):
    for response in (*map(server.get, PATHS), server.get("/", headers={"Host": "evil.example"})):
        policy = response.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
        assert response.headers["x-content-type-options"] == "nosniff"


@pytest.fixture(scope="module")
def guarded(stored):
    with serving(stored.path, "--cors", f"{FRIEND}/", AIOBR_TOKEN="s3:cret") as client:
        yield client


def test_with_a_token_nothing_is_served_without_it(guarded):
    for offered in ("", "Bearer", "Bearer s3", "Basic !!", "Digest s3:cret", b"Bearer \xe9"):
        for path in PATHS:
            response = guarded.get(path, headers={"Authorization": offered})
            assert response.status_code == 401
            assert "Basic" in response.headers["www-authenticate"]


def test_the_token_is_taken_as_a_bearer_or_a_password_under_any_host_name(guarded):
    bearer = {"Authorization": "Bearer s3:cret", "Host": "ledger.example"}
    assert guarded.get(ASK, headers=bearer).json()["boolean"]
    assert guarded.get("/", auth=("anyone", "s3:cret")).status_code == 200


def test_cors_is_granted_to_the_named_origin_alone(guarded):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization, content-type",
    }
    preflight = guarded.options("/sparql", headers={"Origin": FRIEND, **asking})
    answer = guarded.get(ASK, headers={"Origin": FRIEND}, auth=("", "s3:cret"))
    for response in (preflight, answer):
        assert response.status_code == 200
        assert response.headers["access-control-allow-origin"] == FRIEND
    other = guarded.get(ASK, headers={"Origin": "https://evil.example"}, auth=("", "s3:cret"))
    assert other.status_code == 403


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", "::"], "needs a token"),
        (["--host", ""], "needs a token"),
        (["--host", "ledger.example"], "needs a token"),
        (["--host", "0.0.0.0", "--token", ""], "the token must be"),
        (["--cors", "friend.example"], "an origin is like"),
    ],
)
def test_it_refuses_to_start_with_unsafe_options(aiobr, monkeypatch, options, cause):
    # There is no ledger either, so a broken check fails the test without opening a port.
    monkeypatch.delenv("AIOBR_TOKEN", raising=False)
    result = aiobr("serve", *options)
    assert (result.exit_code, cause in result.stderr) == (2, True)


def test_a_port_in_use_is_explained(aiobr, ledger):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = aiobr("serve", "--port", taken.getsockname()[1])
    assert (result.exit_code, "--port 0" in result.stderr) == (2, True)


def test_serving_does_not_create_a_ledger(aiobr, tmp_path):
    assert aiobr("serve", "--port", 0).exit_code == 2
    assert not (tmp_path / "ledger").exists()
