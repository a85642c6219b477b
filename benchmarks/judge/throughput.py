"""Print the speeds of docs/judging.md: calls a second to an endpoint, and the time to start.

A server on the loopback interface, in a process of its own, replies to every request after a fixed delay.
With so many requests in flight, no client can exceed concurrency / delay.
"""

import argparse
import asyncio
import json
import multiprocessing
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, suppress
from pathlib import Path

from neurode.judge import Endpoint, EndpointJudge, ask, compare

FILLER = " It goes on for about as long as a chatbot does." * 20


def serve(listener, delay):
    async def converse(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                body = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                await asyncio.sleep(delay)
                writer.write(response(json.loads(body)["messages"][-1]["content"]))

    async def listen():
        await (await asyncio.start_server(converse, sock=listener)).serve_forever()

    asyncio.run(listen())


def response(prompt):
    """As a chatbot it says "Right", and as a judge it prefers the answer that does."""
    first = re.search(r"<answer_A \w+>\n(Right)?", prompt)
    text = f"{FILLER} [[{'A' if first[1] else 'B'}]]" if first else f"Right.{FILLER}"
    usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": len(text) // 4}
    body = json.dumps({"choices": [{"message": {"content": text}}], "usage": usage}).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b" % (
        len(body),
        body,
    )


def timed(run):
    start = time.perf_counter()
    result = run()
    return time.perf_counter() - start, result


def command(line):
    done = subprocess.run([sys.executable, "-m", "neurode", *line.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) if "--json" in line else None


def measure(url, questions, concurrency, limit):
    rows = [{"id": n, "question": f"What is {n}?", "answer": f"Wrong.{FILLER}"} for n in range(questions)]
    Path("old.json").write_text(json.dumps(rows))
    asking = f"judge ask old.json --url {url} --model bot --samples 2 --out twice.jsonl"
    comparing = f"judge compare old.json new.json --judge-url {url} --judge-model judge --cache calls"
    Path("new.json").write_text(json.dumps([row | {"answer": f"Right.{FILLER}"} for row in rows]))
    options = f"--concurrency {concurrency} --json"
    chatbot = Endpoint(url, "bot", concurrency=concurrency)
    judge = EndpointJudge(url, "judge", concurrency=concurrency, cache="other calls")
    jobs = {
        "neurode judge ask": lambda: command(f"{asking} {options}")["answers"],
        "neurode judge compare": lambda: command(f"{comparing} {options}")["calls"],
        "ask()": lambda: len(ask("old.json", chatbot, samples=2, out="again.jsonl")),
        "compare()": lambda: compare("old.json", "new.json", judge=judge).summary()["calls"],
    }
    for name, job in jobs.items():
        seconds, calls = timed(job)
        print(f"{name:<32}{calls:,} calls in {seconds:.2f} s: {calls / seconds / limit:.1%} of the limit")
    starts = {"neurode judge --help": "judge --help", "neurode judge compare, cached": comparing}
    for name, line in starts.items():
        print(f"{name:<32}{sorted(timed(lambda line=line: command(line))[0] for _ in range(3))[1]:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=800)
    parser.add_argument("--concurrency", type=int, default=32)
    parser.add_argument("--delay", type=float, default=0.2, help="seconds for each reply")
    options = parser.parse_args()
    limit = options.concurrency / options.delay
    print(f"The limit is {limit:.0f} calls a second.")
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as folder:
        multiprocessing.Process(target=serve, args=(listener, options.delay), daemon=True).start()
        with chdir(folder):
            measure(
                f"http://127.0.0.1:{listener.getsockname()[1]}/v1",
                options.questions,
                options.concurrency,
                limit,
            )


if __name__ == "__main__":
    main()
