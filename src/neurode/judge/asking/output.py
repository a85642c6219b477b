"""The file of answers, which appears whole, and the file beside it that holds them until then."""

import hashlib
import json
import shutil
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from neurode.errors import FileError
from neurode.judge.answers import Question
from neurode.support.records import VERSION_FIELD, read_records, write_records
from neurode.support.storage import PathLike, atomic_write, check_version, check_writable, reading, writing

_KIND = "neurode unfinished answers"
_VERSION = 1
_OWN_FIELDS = {"answer", "model", VERSION_FIELD}


class Output:
    """Only a run of the same chatbot resumes, and only until the file is complete."""

    def __init__(self, path: PathLike, identity: Sequence[object]) -> None:
        check_writable(path)
        self.path = Path(path)
        self.unfinished = self.path.with_name(f"{self.path.name}.unfinished")
        self.previous = self.path.with_name(f"{self.path.name}.previous")
        self._header = {"kind": _KIND, "version": _VERSION, "chatbot": _hash(identity)}
        self._lock = threading.Lock()
        _require_own(self.path)
        _require_own(self.previous)
        self._kept = self._read_unfinished()
        self._is_started = False

    def kept(self, question: Question, sample: int) -> tuple[str, ...] | None:
        """The answer from an interrupted run."""
        turns = self._kept.get(_key(question, sample)) if self._kept else None
        return None if turns is None else tuple(turns)

    def add(self, question: Question, sample: int, turns: Sequence[str]) -> None:
        with self._lock:
            if not self._is_started:  # written anew, which drops a line that a crash cut short
                with atomic_write(self.unfinished) as file:
                    file.writelines(map(_line, [self._header, *self._kept.items()]))
                self._is_started = True
            with writing(self.unfinished), self.unfinished.open("ab") as file:
                file.write(_line([_key(question, sample), turns]))

    def finish(self, rows: Sequence[Mapping[str, object]]) -> bool:
        """Whether there were earlier answers. They are kept, since their release may be gone."""
        if replaces := _has_content(self.path):
            with writing(self.previous):
                shutil.copy2(self.path, self.previous)
        write_records(self.path, rows)
        with writing(self.unfinished):
            self.unfinished.unlink(missing_ok=True)
        return replaces

    def _read_unfinished(self) -> dict[str, list[str]]:
        if not self.unfinished.exists():
            return {}
        with reading(self.unfinished):
            header, *entries = [_parsed(line) for line in self.unfinished.read_bytes().split(b"\n")]
        if not isinstance(header, dict) or header.get("kind") != _KIND:
            raise _foreign(self.unfinished)
        check_version(self.unfinished, header["version"], _VERSION)
        return dict(filter(None, entries)) if header["chatbot"] == self._header["chatbot"] else {}


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _require_own(path: Path) -> None:
    if not _has_content(path):
        return
    with suppress(FileError):
        if all(row.fields.keys() >= _OWN_FIELDS for row in read_records(path, _OWN_FIELDS)):
            return
    raise _foreign(path)


def _foreign(path: Path) -> FileError:
    return FileError(
        f"{path} holds data that `neurode judge ask` did not write. Move it, or choose another --out."
    )


def _key(question: Question, sample: int) -> str:
    return _hash([question.id, question.turns, sample])


def _hash(value: object) -> str:
    return hashlib.sha256(_line(value)).hexdigest()[:32]


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _parsed(line: bytes) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        return None
