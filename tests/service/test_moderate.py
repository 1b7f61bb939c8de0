"""Tidegate's own API."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tidegate import Comment, Moderator

RUDE = "You are a stupid idiot."


def test_verdicts_are_those_of_the_python_api(service, english_settings):
    stated = [
        {"id": "a", "text": RUDE, "author": "u1", "thread": 7, "parent_text": "hi", "extra": 1},
        {"id": 2, "text": RUDE, "community": "anything-goes"},
        {"id": "c", "text": "Come over to otherforum"},
        {"id": "d", "text": ""},
    ]
    body = service.moderate(*stated).json()
    with Moderator(**english_settings) as moderator:
        comments = [Comment(str(c["id"]), c["text"], community=c.get("community")) for c in stated]
        expected = moderator.moderate(comments)
    assert [verdict["action"] for verdict in body["verdicts"]] == ["flag", "allow", "flag", "allow"]
    for found, verdict in zip(body["verdicts"], expected, strict=True):
        same = {"scores": pytest.approx(verdict.scores, abs=0.02), "time": found["time"]}
        assert found == verdict.to_dict() | same
    assert body["recorded"] is False and "not_recorded" not in body


def test_one_comment_needs_no_list_no_id_and_no_content_type(service):
    body = rb'{"text": "You are a stupid idiot \ud83d", "author": "\ud83d"}'
    [first], [second] = (
        service.http.post("/v1/moderate", content=body).json()["verdicts"] for _ in range(2)
    )
    assert first["action"] == "flag" and first["id"] != second["id"]


def test_a_client_that_offers_http2_is_answered(service):
    offer = {
        "Connection": "Upgrade, HTTP2-Settings",
        "Upgrade": "h2c",
        "HTTP2-Settings": "AAEAAEAA",
    }
    assert service.moderate(RUDE, headers=offer).json()["verdicts"][0]["action"] == "flag"


def test_concurrent_requests_each_get_their_own_verdicts(service):
    def ask(number):
        text = RUDE if number % 3 else "What a lovely garden."
        [verdict] = service.moderate({"id": number, "text": text}).json()["verdicts"]
        return verdict["id"], verdict["action"]

    with ThreadPoolExecutor(16) as pool:
        found = list(pool.map(ask, range(120)))
    assert found == [(str(n), "flag" if n % 3 else "allow") for n in range(120)]


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b'{"comments": [{"text": "private"}, {"id": 1}]}', 422, "comments.1.text: Field required"),
        (b'{"text": "private", "id": true}', 422, "id: must be a string or a whole number"),
        (b'{"text": "private', 400, "not JSON at character"),
        (b'{"text": "private \xe9"}', 400, "not UTF-8"),
        (b"[" * 100_000, 400, "nested too deeply"),
        (json.dumps({"comments": [{}] * 1001}).encode(), 422, "at most 1,000 comments"),
    ],
    ids=range(6),
)
def test_a_wrong_body_is_named_without_being_quoted(service, body, status, words):
    answer = service.http.post("/v1/moderate", content=body)
    assert answer.status_code == status and words in answer.json()["detail"]
    assert "private" not in answer.text


def test_nodes_fetch_can_call_both_apis(service):
    if not (node := shutil.which("node")):
        pytest.skip("Node is not installed, so its fetch cannot be tried")
    script = """
        const post = async (path, body) => (await fetch(process.argv[1] + path, {
          method: "POST", body: JSON.stringify(body) })).json();
        const text = "Good morning 😀😀. You are a stupid idiot.";
        const own = await post("/v1/moderate", { text });
        const { attributeScores } = await post("/v1alpha1/comments:analyze?key=any", {
          comment: { text }, requestedAttributes: { TOXICITY: {} }, spanAnnotations: true });
        const worst = attributeScores.TOXICITY.spanScores.find((span) => span.score.value > 0.5);
        console.log(own.verdicts[0].action, text.slice(worst.begin, worst.end));
    """
    command = [node, "--input-type=module", "--eval", script, service.url]
    assert subprocess.check_output(command, text=True) == f"flag {RUDE}\n"


def test_the_api_keeps_to_its_openapi_document(service, tmp_path):
    assert service.http.get("/", follow_redirects=True).url.path == "/docs"
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"]
    options = ["--seed=1", "--max-examples=40", "--checks=all", "--suppress-health-check=all"]
    # One request holds the most comments allowed, which a busy machine takes a while to score.
    options.append(f"--request-timeout={service.http.timeout.read}")
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Tested: 1" in done.stdout, done.stdout + done.stderr
