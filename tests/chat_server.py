"""An OpenAI-compatible server on loopback, whose model knows a few words."""

import json
import re
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import NamedTuple

WORDS = {"zinc": "Chemical", "folic acid": "Chemical", "metformin": "Chemical"}
WORDS |= {"gout": "Disease", "asthma": "Disease", "bone loss": "Disease"}


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def passage(self):
        return self.body["messages"][-1]["content"]


def completion(content, finish_reason="stop"):
    """A reply: its status, its body and its headers."""
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 7}
    return 200, {"choices": [choice], "usage": usage}, {}


def entities(*names):
    return json.dumps({"entities": [{"text": text, "type": label} for text, label in names]})


def error(status, message, headers=(), **fields):
    return status, {"error": {"message": message, **fields}}, dict(headers)


def look_up(request):
    found = re.findall("|".join(WORDS), request.passage, re.IGNORECASE)
    return completion(entities(*((word, WORDS[word.lower()]) for word in found)))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, dict(self.headers), body)
        self.server.requests.append(request)
        status, reply, headers = self.server.trap(request) or look_up(request)
        if status is None:
            return
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            usual = {"Content-Type": "application/json", "Content-Length": len(content)}
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def running():
    """A server with its `url` and `requests`. Its `trap` may give a reply in the model's place."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests, server.trap = [], lambda request: None
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
