"""Faults, keys and budgets, against scripted servers."""

import logging
import threading
import time
from email.utils import formatdate
from itertools import count

import pytest

from neurode import NeurodeError
from neurode.judge import EndpointError, compare
from neurode.judge.endpoint import address
from neurode.judge.endpoint.address import Address
from neurode.judge.protocol import Pair

KEY = "test-key-0123456789"


def pairs(number=1):
    return [Pair((f"What is {n}?",), ("splendid",), ("plain",)) for n in range(number)]


def scores(judge, number=1):
    return [verdict.score(False) for verdict in judge.compare(pairs(number))]


def with_fault(server, fault):
    """`fault(request)` gives a reply in the judge's place, or False."""
    sound = server.script
    server.script = lambda request: sound(request) if (reply := fault(request)) is False else reply
    return server


@pytest.mark.parametrize(
    "fault",
    [
        None,
        (500, "", {}),
        (429, "", {}),
        (504, "The model took too long.", {}),
        (200, "<html>", {}),
        (200, "{}", {}),
        (200, '{"choices": [{"message": {"content": "[[C]]"}, "finish_reason": "error"}]}', {}),
    ],
)
def test_passing_faults_are_outlasted(serve, fault):
    calls = count()
    server = with_fault(serve(), lambda request: next(calls) < 3 and fault)
    assert scores(server.judge(concurrency=1)) == [1]
    assert len(server.requests) == 5


def test_a_slow_reply_is_asked_for_again(serve):
    calls = count()
    server = with_fault(serve(), lambda request: next(calls) == 0 and time.sleep(1))
    assert scores(server.judge(timeout=0.5)) == [1]


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_for(serve, as_date):
    opens = int(time.time()) + 2 if as_date else time.time() + 0.5
    server = serve()

    def limit(request):
        wait = formatdate(opens, usegmt=True) if as_date else opens - time.time()
        return time.time() < opens and server.fails(429, retry_after=wait)

    assert scores(with_fault(server, limit).judge()) == [1]
    assert len(server.requests) <= 4


@pytest.mark.parametrize(("wait", "message"), [(86400, "a wait of 86,400 s"), (0, "Lower --concurrency")])
def test_waiting_has_a_bound(serve, wait, message):
    server = serve(lambda request: server.fails(429, retry_after=wait))
    with pytest.raises(EndpointError, match=message):
        scores(server.judge(), 50)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((401, "", {}), "denied access"),
        ((404, "", {}), "often ends in /v1"),
        ((429, '{"error": {"code": "insufficient_quota"}}', {}), "out of credit"),
        ((503, "", {}), "status 503"),
        ((400, "No such model", {}), "No such model"),
        (None, "could not be reached"),
    ],
)
def test_an_outage_ends_the_run_soon(serve, reply, message):
    server = serve(lambda request: reply)
    with pytest.raises(EndpointError, match=message):
        scores(server.judge(concurrency=4), 1000)
    assert len(server.requests) <= 32


def test_an_outage_midway_ends_the_run_and_the_next_pays_only_for_the_rest(serve, tmp_path):
    calls = count()
    server = with_fault(serve(), lambda request: 20 <= next(calls) < 10**6 and server.fails(500))
    with pytest.raises(EndpointError):
        scores(server.judge(cache=tmp_path / "cache"), 40)
    calls = count(10**6)
    judge = server.judge(cache=tmp_path / "cache")
    assert scores(judge, 40) == [1] * 40
    assert (judge.usage.cached, judge.usage.calls, judge.usage.tokens) == (20, 60, 60 * 110)


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ((500, "", {}), "failed"),
        ((400, "The maximum context length is 4096 tokens.", {}), "too long"),
        ("Both have their merits.", "unreadable"),
    ],
)
def test_a_failure_is_unjudged_and_is_tried_again_by_the_next_run(serve, tmp_path, reply, problem):
    broken = {"What is 3?"}
    server = with_fault(serve(), lambda request: request.block("question") in broken and reply)
    verdicts = list(server.judge(cache=tmp_path / "cache").compare(pairs(5)))
    assert [verdict.problem for verdict in verdicts] == [None, None, None, problem, None]
    broken.clear()
    judge = server.judge(cache=tmp_path / "cache")
    assert scores(judge, 5) == [1] * 5
    assert judge.usage.calls == 2


def test_a_verdict_in_a_reply_that_was_cut_short_is_a_draft(serve):
    server = serve(lambda request: server.says("It may be [[A]], although", finish_reason="length"))
    assert scores(server.judge()) == [None]


def test_the_cache_tells_models_and_servers_apart(serve, tmp_path):
    one, other = serve(), serve()
    for server, model in [(one, "a"), (one, "b"), (other, "a"), (one, "a")]:
        scores(server.judge(model, cache=tmp_path / "cache"))
    assert (len(one.requests), len(other.requests)) == (4, 2)


@pytest.mark.parametrize(
    "refused", [["max_tokens"], ["temperature"], ["max_tokens", "temperature"], ["logprobs"]]
)
def test_refused_parameters_are_left_out_and_reported(serve, refused):
    def refuse(request):
        found = [name for name in refused if name in request.body]
        return bool(found) and server.fails(400, f"Unsupported parameter: '{found[0]}'")

    server = with_fault(serve(), refuse)
    judge = server.judge(concurrency=1)
    assert scores(judge, 3) == [1] * 3
    left_out = [name for name in ("max_tokens", "temperature") if name not in server.requests[-1].body]
    assert left_out == [name for name in refused if name != "logprobs"]
    assert all(name in judge.notes[0] for name in left_out)
    assert len(server.requests) == 6 + len(left_out)


def test_a_run_from_the_cache_still_says_what_was_left_out(serve, tmp_path):
    server = serve()
    with_fault(server, lambda request: "temperature" in request.body and server.fails(400, "temperature"))
    judges = [server.judge(cache=tmp_path / "cache") for _ in range(2)]
    assert [scores(judge) for judge in judges] == [[1], [1]]
    assert (judges[1].usage.calls, judges[1].notes) == (0, judges[0].notes)


def test_a_refusal_that_names_no_parameter(serve):
    server = with_fault(serve(), lambda request: "temperature" in request.body and server.fails(422))
    assert scores(server.judge(), 3) == [1] * 3


def test_concurrency_is_reached_and_not_exceeded(serve):
    meeting, seats, crowded = threading.Barrier(4, timeout=60), threading.Semaphore(4), []

    def script(request):
        crowded.append(not seats.acquire(blocking=False))
        meeting.wait()
        seats.release()
        return "[[C]]"

    assert scores(serve(script).judge(concurrency=4), 10) == [0.5] * 10
    assert not any(crowded)


@pytest.mark.parametrize("usage", [(200, 40), (3000, 500), (6000, 10), None])
def test_a_budget_caps_the_tokens(serve, usage):
    server = serve(lambda request: server.says("[[C]]", usage=usage))
    judge = server.judge(budget=15_000, concurrency=4)
    problems = [opinion.problem for verdict in judge.compare(pairs(50)) for opinion in verdict]
    assert 11_000 < judge.usage.tokens <= 15_000
    assert set(problems) == {None, "over budget"}
    assert bool(judge.notes) == (usage is None)


def test_nothing_meant_for_openai_goes_to_another_host(serve, monkeypatch):
    server, bystander = serve(), serve()
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}\nAuthorization: {KEY}\nHost: {KEY}")
    for name in ("OPENAI_BASE_URL", "http_proxy", "all_proxy"):
        monkeypatch.setenv(name, bystander.url)
    monkeypatch.setenv("no_proxy", "")
    assert scores(server.judge()) == [1]
    assert KEY not in str(server.requests)
    assert "authorization" not in server.requests[0].headers
    assert bystander.requests == []


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://api.openai.com/v1", KEY),
        ("https://API.openai.com:443/v1/chat/completions", KEY),
        ("http://api.openai.com/v1", ""),
        ("https://api.openai.com.example/v1", ""),
        ("https://example.invalid/api.openai.com", ""),
    ],
)
def test_the_default_key_is_for_openai_alone(monkeypatch, url, key):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert Address.of(url, None).key == key  # which only reads the URL


def test_the_default_key_is_sent_to_openai(serve, monkeypatch):
    server = serve()
    monkeypatch.setattr(address, "_OPENAI", ("http", "127.0.0.1", server.server_port))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert scores(server.judge()) == [1]
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_proxy_is_asked_for_a_tunnel_and_sees_no_key(serve, monkeypatch):
    server, proxy = serve(), serve()
    for name, value in dict(JUDGE_KEY=KEY, https_proxy=proxy.url, no_proxy="").items():
        monkeypatch.setenv(name, value)
    server.url = server.url.replace("http", "https")
    assert scores(server.judge(key_env="JUDGE_KEY")) == [None]
    assert proxy.requests
    assert KEY not in str(proxy.requests)
    monkeypatch.setenv("https_proxy", f"gopher://me:{KEY}@127.0.0.1:{proxy.server_port}")
    with pytest.raises(NeurodeError, match=r"connection \(ValueError\). Check HTTPS_PROXY"):
        scores(server.judge())


def test_a_redirect_is_not_followed(serve):
    bystander = serve()
    server = serve(lambda request: server.fails(307, location=f"{bystander.url}/chat/completions"))
    with pytest.raises(EndpointError, match="never followed"):
        scores(server.judge())
    assert bystander.requests == []


def test_a_key_that_the_server_repeats_reaches_no_file_or_log(serve, releases, monkeypatch, tmp_path, caplog):
    def repeat(request):
        said = f"{request.headers['authorization']} [[C]]"
        return server.fails(500, said) if request.block("question") == "What is 3?" else said

    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("JUDGE_KEY", f"{KEY}\n")
    server = serve(repeat)
    judge = server.judge(key_env="JUDGE_KEY", cache=tmp_path / "cache")
    result = compare(*releases("WWWW"), judge=judge, controls=0)
    result.save(tmp_path / "pairs.jsonl")
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"
    result.save_report(tmp_path / "report.html")
    assert "Bearer [key]" in str(result.notes)
    assert KEY not in f"{result} {result.summary()} {caplog.text} {judge}"
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("key", "repeated"),
    [("abcd/efgh/0123456789", r"abcd\/efgh\/0123456789"), (KEY, f"{KEY[:12]}..."), ("sk-1234", "sk-1234")],
)
def test_an_error_shows_no_piece_of_a_key(serve, monkeypatch, key, repeated):
    monkeypatch.setenv("JUDGE_KEY", key)
    server = serve(lambda request: (404, f"Nothing \x1b for {repeated}", {}))
    with pytest.raises(EndpointError, match=r"\(Nothing  for \[key\]\)"):
        scores(server.judge(key_env="JUDGE_KEY"))


@pytest.mark.parametrize(
    ("url", "key_env", "message"),
    [
        ("http://localhost/v1", KEY, "not the key"),
        ("http://localhost/v1", "NO_SUCH_KEY", "NO_SUCH_KEY is empty or not set"),
        (f"http://me:{KEY}@localhost/v1", None, "no password"),
        (f"http://localhost/v1?key={KEY}", None, "no query"),
        ("localhost:8000", None, "must look like"),
        ("http://localhost:port/v1", None, "must look like"),
    ],
)
def test_bad_addresses_are_refused_without_showing_a_key(url, key_env, message):
    with pytest.raises(NeurodeError, match=message) as caught:
        Address.of(url, key_env)
    assert KEY not in str(caught.value)
