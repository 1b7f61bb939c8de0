import os
import re
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.servers.stream import tidegate

SCRIPT = "<script>document.title = 'owned'</script><img src=x onerror=alert(1)> you clown"


def held(case):
    return {"verdict_id": case["verdict_id"], "lease": case["lease"]}


def test_a_reviewer_signs_in_and_decides_by_keyboard_and_a_script_stays_text(stream, desk, items):
    chromium = os.environ.get("TIDEGATE_TEST_CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("no chromium on PATH or in TIDEGATE_TEST_CHROMIUM")
    stream.queue.add(items("we stab you", SCRIPT, "nice tea"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        expect.set_options(timeout=30_000)
        page.goto(desk.url)
        assert "stab" not in page.content()
        page.locator("#token").press_sequentially(desk.tokens["r1"] + "\n")

        def press_on(text, *keys):
            expect(page.locator("#comment")).to_have_text(text)
            page.wait_for_load_state()
            assert page.title() == "Tidegate review" and not page.locator("main img").count()
            marks = page.locator("mark.strong").all_inner_texts()
            for key in keys:
                page.keyboard.press(key)
            return marks

        expect(page.locator("#depth")).to_contain_text("3 waiting")
        assert press_on("we stab you", "1", "u") == ["stab"]
        press_on(SCRIPT, "d")
        press_on("nice tea", "s")
        expect(page.locator("#empty")).to_be_visible()
    decisions = {d["id"]: d for d in stream.until_seen("decisions", 2)}
    assert decisions["c0"]["labels"] == {"insult": True, "threat": True}
    assert (decisions["c1"]["outcome"], decisions["c1"]["reviewer"]) == ("dismissed", "r1")
    assert stream.queue.stats().pending == 1


def test_eight_reviewers_decide_a_thousand_items_exactly_once(stream, desk, items):
    stream.queue.add(items(*["you clown"] * 1000))

    def work(reviewer):
        client, done = desk.client(reviewer), []
        while (claimed := client.post("/api/claim")).status_code == 200:
            answer = client.post("/api/uphold", json=held(claimed.json()) | {"labels": ["insult"]})
            done.append(answer.raise_for_status().json()["id"])
        return done

    with ThreadPoolExecutor(8) as pool:
        decided = Counter(name for done in pool.map(work, desk.tokens) for name in done)
    stream.until_seen("decisions", 1000)
    assert decided == stream.ids("decisions") == Counter(f"c{number}" for number in range(1000))
    assert (stream.queue.stats().pending, stream.queue.stats().unreported) == (0, 0)


def test_nothing_is_readable_or_decidable_without_a_token_or_from_another_site(stream, desk, items):
    stream.queue.add(items("you clown"))
    browser = desk.client()
    assert browser.post("/sign-in", data={"token": "wrong"}).status_code == 401
    for method, path in [("GET", "/"), ("POST", "/api/claim"), ("GET", "/api/stats")]:
        answer = browser.request(
            method, path, headers={"Cookie": "tidegate_session=7230.9999999999.0"}
        )
        assert answer.status_code == 401 and "clown" not in answer.text
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]

    cookie = browser.post("/sign-in", data={"token": desk.tokens["r0"]}).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    assert browser.post("/api/claim").status_code == 401
    form = dict(re.findall(r'"hidden" name="(\w+)" value="(\w+)"', browser.get("/").text))
    form["choice"] = "dismiss"
    assert browser.post("/decide", data=form | {"csrf": "0"}).status_code == 403
    elsewhere = {"Sec-Fetch-Site": "cross-site"}
    assert browser.post("/decide", data=form, headers=elsewhere).status_code == 403
    assert stream.queue.stats().pending == 1
    assert browser.post("/decide", data=form).status_code == 303
    assert stream.queue.stats().pending == 0


def test_the_api_refuses_a_stale_lease_and_wrong_labels(stream, desk, items):
    stream.queue.add(items("you clown"))
    client = desk.client("r0")
    case = client.post("/api/claim?drivers=true").json()
    assert {"text": "clown", "weight": 1} in case["drivers"]
    for labels in ([], ["rudeness"]):
        assert client.post("/api/uphold", json=held(case) | {"labels": labels}).status_code == 422
    assert desk.client("r1").post("/api/dismiss", json=held(case)).status_code == 409
    decision = client.post("/api/uphold", json=held(case) | {"labels": ["spam"]}).json()
    assert decision["labels"] == {"insult": False, "spam": True}
    assert client.post("/api/dismiss", json=held(case)).status_code == 409


def test_a_crash_before_kafka_has_a_decision_loses_nothing(stream, desk, items, mock_only):
    stream.queue.add(items("you clown"))
    client = desk.client("r0")
    case = client.post("/api/claim").json()
    stream.cluster.down()
    assert client.post("/api/dismiss", json=held(case)).status_code == 202
    desk.kill()
    assert stream.queue.stats().unreported == 1
    stream.cluster.up()
    desk.start()
    assert stream.until_seen("decisions", 1)[0]["reviewer"] == "r0"
    stream.until(lambda: stream.queue.stats().unreported == 0)


def test_the_desk_does_not_open_without_reviewers(stream):
    done = tidegate("review", "serve", "--config", stream.config())
    assert done.returncode == 2 and "review token" in done.stderr


def test_the_undecided_reviews_are_rebuilt_after_redis_is_emptied(stream, desk, redis):
    stream.send([f"you clown {number}" for number in range(10)] + ["nice tea", "a coupon"])
    worker = stream.start()
    stream.until_seen("verdicts", 12)
    worker.stop()
    client = desk.client("r0")
    decided = [
        client.post("/api/dismiss", json=held(client.post("/api/claim").json())) for _ in "abc"
    ]
    redis.client.flushall()
    rebuild = ("review", "rebuild", "--config", stream.config())
    assert "restored: 7" in tidegate(*rebuild).stdout
    assert "restored: 0, already queued: 7" in tidegate(*rebuild).stdout
    restored = {(lease := stream.queue.claim(f"x{n}")).verdict.id: lease.text for n in range(7)}
    names = {f"c{number}" for number in range(10)} - {answer.json()["id"] for answer in decided}
    assert restored == {name: stream.sent[name] for name in names}
