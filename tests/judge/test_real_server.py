"""The commands against a real OpenAI-compatible server: `transformers serve`, with a very weak model."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = ["What is the capital of France?", "What is the capital of Italy?"]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def url(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", MODEL]
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    settings = os.environ | {"HF_HUB_DISABLE_UPDATE_CHECK": "1", "OMP_NUM_THREADS": "1"}
    log = tmp_path / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command + options, env=settings, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 600  # the model may have to be downloaded
        while not is_listening(port):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def save(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


def load(name):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


def test_asking_and_comparing(neurode, url):
    panel = [{"id": number, "question": question} for number, question in enumerate(QUESTIONS)]
    save("panel.jsonl", panel)
    save("old.jsonl", [row | {"answer": "I do not know."} for row in panel])

    status, _, errors = neurode(
        f"judge ask panel.jsonl --url {url} --model {MODEL} --temperature 0 --out new.jsonl"
    )
    assert status == 0, errors
    paris, rome = (row["answer"] for row in load("new.jsonl"))
    assert "Paris" in paris
    assert "Rome" in rome

    judge = f"--judge-url {url} --judge-model {MODEL} --no-cache --reply-tokens 32 --timeout 600"
    status, output, errors = neurode(
        f"judge compare old.jsonl new.jsonl {judge} --controls 0 --out pairs.jsonl --json"
    )
    assert status == 1, errors
    result = json.loads(output)
    assert (result["decision"], result["calls"]) == ("inconclusive", 4)
    assert 4 * 200 < result["tokens"] < 4 * 500
    assert not any("estimated" in note for note in result["notes"])

    # This model talks about the question and never gives a verdict, which is neither a tie nor a loss.
    assert (result["problems"], result["ties"], result["losses"]) == ({"unreadable": 2}, 0, 0)
    france, italy = (row["reason_old_first"] + row["reason_new_first"] for row in load("pairs.jsonl"))
    assert "Paris" in france
    assert "Rome" in italy
    assert "cut short" in france + italy
