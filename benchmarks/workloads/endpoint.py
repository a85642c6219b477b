"""A chat endpoint on the loopback interface that replies at once, so that only the client is timed."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def reply_to(prompt):
    """As a judge, it prefers the answer that says "splendid" more often, and else the longer."""
    answers = dict(re.findall(r"<answer_([AB]) \w+>\n(.*?)\n</answer_", prompt, re.DOTALL))
    if not answers:
        return "That is a fair one, and it deserves a plain reply. " * 8 + "[[7]]"
    a, b = ((answers[side].count("splendid"), len(answers[side])) for side in "AB")
    return f"I have weighed both.\n[[{'A' if a > b else 'B' if b > a else 'C'}]]"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": reply_to(request["messages"][-1]["content"])}
        reply = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serve():
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()
