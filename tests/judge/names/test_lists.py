import pytest

from neurode import NeurodeError
from neurode.judge.names.entries import read_entries


def flagged(result):
    return [finding.text for finding in result.findings]


@pytest.mark.parametrize(
    ("text", "allow", "left"),
    [
        ("Restart Jenkins, then Cassandra", "jenkins, CASSANDRA", []),
        ("Restart Jenkins, then Cassandra", ["Jenkins"], ["Cassandra"]),
        ("Sarah Jenkins restarts Jenkins", "Jenkins", ["Sarah Jenkins"]),
        ("Grace Jenkins", ["Grace", "Jenkins"], ["Grace Jenkins"]),
        ("Ada Lovelace wrote it. Lovelace was first.", "Ada Lovelace", []),
        ("Ask Ada", "Ada Lovelace", ["Ada"]),
        ("JOSE and José", "Jose", []),
        ("Help@Example.com, ada@example.com", "help@example.com", ["ada@example.com"]),
        (
            "a@example.com b@example.com.au c@myexample.com",
            "@example.com",
            ["b@example.com.au", "c@myexample.com"],
        ),
        ("+1 415 555 0132 or 212-555-0132", "(415) 555-0132", ["212-555-0132"]),
    ],
)
def test_what_the_allow_list_excuses(check, text, allow, left):
    result = check([text], allow=allow)
    assert (flagged(result), result.passed) == (left, not left)


@pytest.mark.parametrize(
    ("text", "deny", "found"),
    [
        ("ask ZOË quill-feather's team", "Zoe Quill Feather", ["ZOË quill-feather"]),
        ("see /home/zq/notes and zqx", "zq", ["zq"]),
        ("请问王伟在吗", "王伟", ["王伟"]),
        ("It is 4155550132", "+1 415-555-0132", ["4155550132"]),
        ("Restart Jenkins", "Jenkins", ["Jenkins"]),
    ],
)
def test_the_deny_list_needs_no_model_and_outranks_the_allow_list(check, text, deny, found):
    result = check([text], allow=deny, deny=deny)
    assert (flagged(result), result.findings[0].kind) == (found, "denied")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "\ufeff# ours\r\n\r\n  Ada Lovelace  # history\r\nJosé\r\n"),
        ("list", "Ada Lovelace; José"),
        ("list.md", "# Allowed\n- Ada Lovelace\n2. José\n"),
        ("list.yaml", "allow:\n  - 'Ada Lovelace'\n  - José\n"),
        ("list.json", '["Ada Lovelace", "Jos\\u00e9"]'),
        ("list.csv", 'Staff, March\n\nName,Added by\n"Ada Lovelace",Sarah\n,\nJosé,Sarah\n'),
        ("list.csv", "Staff, March\nname\nAda Lovelace\nJosé\n"),
        ("list.csv", "Last name;First name;Team\nLovelace;Ada;Sales\n;José;Sales\n"),
    ],
)
def test_a_list_as_people_save_it(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert list(read_entries(str(tmp_path / name), "allow")) == ["Ada Lovelace", "José"]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("staf.txt", None, "Cannot read"),
        ("staff.txt", "Ada".encode("utf-16"), "as UTF-8"),
        ("staff.txt", "Ada".encode("utf-16-le"), "as UTF-8"),
        ("staff.csv", b"Name,Team\n", "no entry to deny"),
        ("staff.json", b'{"Ada": 1}', "JSON array"),
    ],
)
def test_a_list_is_never_lost_in_silence(check, tmp_path, monkeypatch, name, content, words):
    monkeypatch.chdir(tmp_path)
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(NeurodeError, match=words):
        check(["Hello."], deny=name)
