import json
import os
import shutil
import threading
from functools import partial
from itertools import count
from pathlib import Path
from queue import SimpleQueue

import pytest

from neurode import NeurodeError
from neurode.judge import Endpoint, ask, read_answers, workers

PANEL = [{"id": n, "question": f"What is {n}?"} for n in range(6)]


class Release:
    """A chatbot that breaks down after so many answers."""

    def __init__(self, word, lasts=100):
        self.word, self.lasts, self.asked = word, lasts, []

    def __call__(self, question):
        if len(self.asked) == self.lasts:
            raise ConnectionError("down")
        self.asked.append(question)
        return self.word


def said(answers):
    return [turns[-1] for _, _, turns in answers]


@pytest.mark.parametrize("name", ["new.jsonl", "new.csv"])
def test_the_same_request_to_a_new_release_gets_the_new_answer(serve, tmp_path, name):
    server = serve()
    for word in ("- before", "- after"):
        server.script = lambda request, word=word: word
        ask(PANEL, Endpoint(server.url, "bot"), out=tmp_path / name)
    assert said(read_answers(tmp_path / name)) == ["- after"] * 6
    assert said(read_answers(tmp_path / f"{name}.previous")) == ["- before"] * 6


def test_samples_and_turns_are_separate_conversations(serve, tmp_path):
    calls = count()
    server = serve(lambda request: f"reply {next(calls)}")
    panel = [{"question_id": 81, "turns": ["One?", "Two?"], "reference": ["1", "2"]}]
    endpoint = Endpoint(server.url, "bot", concurrency=1)
    ask(panel, endpoint, out=tmp_path / "a.jsonl", samples=2, system="Be brief.", temperature=0.7)
    assert [message["content"] for message in server.requests[3].body["messages"]] == [
        *("Be brief.", "One?", "reply 2", "Two?")
    ]
    assert server.requests[3].body["temperature"] == 0.7
    assert json.loads((tmp_path / "a.jsonl").read_text().splitlines()[1]) == {
        "id": 81,
        "sample": 1,
        "question": ["One?", "Two?"],
        "answer": ["reply 2", "reply 3"],
        "reference": ["1", "2"],
        "model": "bot",
        "neurode_format": 1,
    }


def test_a_function_needs_a_history_for_several_turns():
    panel = [{"question": ["One?", "Two?"]}]
    assert said(ask(panel, lambda question, history: f"{len(history)} before {question}")) == [
        "2 before Two?"
    ]
    with pytest.raises(NeurodeError, match="question, history"):
        ask(panel, str.upper)


def test_an_interrupted_run_resumes_past_a_torn_line(tmp_path):
    out, unfinished = tmp_path / "new.jsonl", tmp_path / "new.jsonl.unfinished"
    for word, lasts in (("a", 3), ("b", 2)):
        with pytest.raises(NeurodeError, match="ConnectionError"):
            ask(PANEL, Release(word, lasts), out=out, resume=True)
        unfinished.write_bytes(unfinished.read_bytes()[:-5])
    assert not out.exists()
    assert said(ask(PANEL, Release("c"), out=out, resume=True)) == list("aabccc")
    assert list(tmp_path.iterdir()) == [out]


def test_neither_another_chatbot_nor_an_edited_question_resumes(serve, tmp_path):
    server = serve(lambda request: server.fails(400, "Filtered.") if "5" in request.prompt else "first")
    for model in ("one", "other"):
        with pytest.raises(NeurodeError, match=r"No answer came for id 5: .*Filtered"):
            ask(PANEL, Endpoint(server.url, model), out=tmp_path / "new.jsonl")
    assert sum(request.prompt == "What is 0?" for request in server.requests) == 2
    server.script = lambda request: "second"
    edited = [{"id": 0, "question": "Who?"}, *PANEL[1:]]
    answers = ask(edited, Endpoint(server.url, "other"), out=tmp_path / "new.jsonl")
    assert said(answers) == ["second", *["first"] * 4, "second"]


def test_version_1_of_the_unfinished_file_resumes(tmp_path):
    shutil.copy(Path(__file__).parent / "fixtures" / "answers-v1.jsonl.unfinished", tmp_path)
    assert said(ask(PANEL[:2], str.upper, out=tmp_path / "answers-v1.jsonl")) == ["Kept.", "WHAT IS 1?"]


@pytest.fixture
def interrupted(serve, tmp_path):
    """A server whose first release answered all but one question, and a function that asks it again."""
    server = serve(lambda request: server.fails(500) if "5" in request.prompt else "first")
    again = partial(ask, PANEL, Endpoint(server.url, "bot"), out=tmp_path / "new.jsonl")
    with pytest.raises(NeurodeError, match="ask only what is missing"):
        again()
    server.script = lambda request: "second"
    return server, again


@pytest.mark.parametrize(("resume", "kept"), [(True, 5), (False, 0)])
def test_after_a_long_pause_the_user_says_whether_the_release_is_the_same(
    interrupted, tmp_path, resume, kept
):
    _, again = interrupted
    os.utime(tmp_path / "new.jsonl.unfinished", (0, 0))
    with pytest.raises(NeurodeError, match="holds 5 answers of an interrupted run, but over an hour"):
        again()
    assert said(again(resume=resume)).count("first") == kept


@pytest.mark.parametrize("field", ["model", "system_fingerprint"])
def test_answers_are_not_kept_once_the_server_reports_another_model(interrupted, field):
    server, again = interrupted
    server.script = lambda request: server.says("second", **{field: "v2"})
    assert said(again()) == ["second"] * 6


def test_a_second_interruption_does_not_hide_the_change_of_model(interrupted):
    server, again = interrupted
    server.script = lambda request: server.says("second", model="v2") if "5" in request.prompt else None
    with pytest.raises(NeurodeError, match="could not be reached"):
        again()
    server.script = lambda request: server.says("second", model="v2")
    assert said(again()) == ["second"] * 6


def reply(question, word):
    if word == "first" and "5" in question:
        raise ConnectionError
    return word


def enclosing(word):
    return lambda question: reply(question, word)


@pytest.mark.parametrize(
    "release",
    [enclosing, lambda word: partial(reply, word=word), lambda word: Release(word, 5 + (word != "first"))],
)
def test_a_function_with_other_settings_does_not_resume_by_itself(tmp_path, release):
    with pytest.raises(NeurodeError, match="ConnectionError"):
        ask(PANEL, release("first"), out=tmp_path / "new.jsonl")
    with pytest.raises(NeurodeError, match="its settings have changed"):
        ask(PANEL, release("second"), out=tmp_path / "new.jsonl")
    assert said(ask(PANEL, release("second"), out=tmp_path / "new.jsonl", resume=False)) == ["second"] * 6


def test_an_equal_function_resumes_by_itself(tmp_path):
    with pytest.raises(NeurodeError, match="ConnectionError"):
        ask(PANEL, Release("a", lasts=4), out=tmp_path / "new.jsonl")
    again = Release("a", lasts=4)
    assert said(ask(PANEL, again, out=tmp_path / "new.jsonl")) == ["a"] * 6
    assert again.asked == ["What is 4?", "What is 5?"]


def test_the_answers_left_by_a_failed_run_cannot_be_taken_for_new_ones(tmp_path):
    ask(PANEL, Release("old"), out=tmp_path / "new.jsonl")
    with pytest.raises(NeurodeError, match="ConnectionError"):
        ask(PANEL, Release("new", lasts=0), out=tmp_path / "new.jsonl")
    with pytest.raises(NeurodeError, match="did not finish"):
        read_answers(tmp_path / "new.jsonl")
    ask(PANEL, Release("new"), out=tmp_path / "new.jsonl")
    assert said(read_answers(tmp_path / "new.jsonl")) == ["new"] * 6


def test_a_call_that_hangs_neither_holds_up_a_failure_nor_reaches_the_next_run(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "GRACE", 0.01)
    hanging, released = SimpleQueue(), threading.Event()

    def old(question):
        if "0" in question:
            raise ConnectionError(hanging.get())
        hanging.put(threading.current_thread())
        released.wait()
        return "old"

    with pytest.raises(NeurodeError) as caught:
        ask(PANEL, old, out=tmp_path / "new.jsonl", concurrency=2)
    ask(PANEL, Release("new"), out=tmp_path / "new.jsonl")
    released.set()
    caught.value.__cause__.args[0].join()
    assert said(read_answers(tmp_path / "new.jsonl")) == ["new"] * 6


def test_replies_that_the_chatbot_cut_short_are_kept_and_counted(serve, capsys):
    server = serve(lambda request: server.says("It is", finish_reason="length"))
    assert said(ask(PANEL, Endpoint(server.url, "bot"))) == ["It is"] * 6
    assert "cut short at its own limit of length: 6" in capsys.readouterr().err


def test_empty_answers_are_kept_and_named(capsys):
    assert said(ask(PANEL[:2], lambda question: "Yes." * ("0" in question))) == ["Yes.", ""]
    assert "empty: id 1." in capsys.readouterr().err


def test_a_system_prompt_comes_from_its_file(serve, tmp_path):
    (tmp_path / "system.j2").write_text("Be brief.\n")
    server = serve(lambda request: request.body["messages"][0]["content"])
    assert said(ask(PANEL[:1], Endpoint(server.url, "bot"), system=f"{tmp_path}/system.j2")) == ["Be brief."]


@pytest.mark.parametrize("name", ["new.jsonl", "new.jsonl.unfinished", "new.jsonl.previous"])
@pytest.mark.parametrize(
    "content", [b'{"id": 0, "question": "What is 0?", "answer": "Mine."}\n', b"\xff\x00"]
)
def test_foreign_data_is_neither_resumed_nor_overwritten(tmp_path, name, content):
    ask(PANEL, str.upper, out=tmp_path / "new.jsonl")
    (tmp_path / name).write_bytes(content)
    release = Release("a")
    with pytest.raises(NeurodeError, match="did not write"):
        ask(PANEL, release, out=tmp_path / "new.jsonl")
    assert ((tmp_path / name).read_bytes(), release.asked) == (content, [])
