"""Answers, and what the judge keeps between runs: damage is refused or asked again, and never believed."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from neurode import NeurodeError
from neurode.judge import ask, read_answers
from neurode.judge.cache import Cache

FIELDS = ["id", "question", "answer", "turns", "choices", "sample", "reference", "instruction", "input"]
NAMES = st.sampled_from([*FIELDS, "model", "neurode_format"])
LEAVES = st.sampled_from([None, True, 0, 1, 1.5, 1e999, "", " ", "a", "\ud83d", "\xb2", "9" * 5000])
JSON = st.recursive(
    LEAVES, lambda x: st.lists(x, max_size=2) | st.dictionaries(NAMES, x, max_size=2), max_leaves=4
)


def test_any_rows_give_answers_of_text_or_a_clear_error(examples, tmp_path):
    row = st.dictionaries(NAMES, JSON, max_size=2).map(lambda x: {"question": "Why?", "answer": "So."} | x)
    pieces = st.sampled_from([*FIELDS, *',,,;\t\n\n\r""\' [{1'])
    lines = st.lists(row.map(json.dumps), max_size=2).map("\n".join)

    @examples(60)
    @given(lines | st.lists(pieces).map(lambda parts: "id,answer\n" + "".join(parts)))
    def check(text):
        (path := tmp_path / "answers").write_text(text, "utf-8")
        with suppress(NeurodeError):
            for question, _, turns in read_answers(path):
                assert turns
                assert "".join([question.id, *question.turns, *question.references, *turns]).encode()

    check()


def test_a_cache_with_a_wrong_bit_never_gives_another_reply(examples, tmp_path):
    replies = {"one": "[[A]]", "two": "[[B]]"}
    cache = Cache(path := tmp_path / "cache")
    for prompt, reply in replies.items():
        cache.put({"prompt": prompt}, reply)
    del cache
    content = path.read_bytes()

    @examples(60)
    @given(st.sampled_from([place for place, byte in enumerate(content) if byte]), st.integers(0, 7))
    def check(place, bit):
        (flipped := tmp_path / f"{place}-{bit}").write_bytes(
            content[:place] + bytes([content[place] ^ 1 << bit]) + content[place + 1 :]
        )
        with suppress(NeurodeError):
            cache = Cache(flipped)
            assert all(cache.get({"prompt": prompt}) in (reply, None) for prompt, reply in replies.items())

    check()
    path.write_bytes(content.replace(b"[[A]]", b"[[C]]"))
    assert [Cache(path).get({"prompt": prompt}) for prompt in replies] == [None, "[[B]]"]


def test_a_senseless_line_of_an_interrupted_run_is_asked_again(examples, tmp_path):
    out, unfinished = tmp_path / "new.jsonl", tmp_path / "new.jsonl.unfinished"
    replies = {"Why?": "So."}
    with suppress(NeurodeError):
        ask(["Why?", "Who?"], replies.__getitem__, out=out)
    header, (key, said) = map(json.loads, unfinished.read_text().splitlines())
    replies["Who?"] = "Nobody."
    not_texts = JSON.filter(lambda x: not (isinstance(x, list) and len(x) == 1 and isinstance(x[0], str)))

    @examples(10)
    @given(JSON | not_texts.map(lambda turns: [key, [turns, said[1]]]))
    def check(entry):
        out.unlink(missing_ok=True)
        unfinished.write_text(f"{json.dumps(header)}\n{json.dumps(entry)}\n")
        answers = ask(["Why?", "Who?"], replies.__getitem__, out=out, resume=True)
        assert [answer.turns for answer in answers] == [("So.",), ("Nobody.",)]

    check()
