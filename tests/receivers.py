"""Stand-in receivers on loopback whose answers a test scripts, and the tools of the real ones."""

import json
import os
import socket
import threading
import time
import urllib.request
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness import PATIENCE, require, wait_for

DEPS = Path(os.environ.get("OBSD_DEPS", "/var/cache/obsd-deps"))
HTTP_SINKS = ["otlp", "sentry", "webhook"]


def dependency(path):
    require((DEPS / path).exists(), f"{DEPS / path} is missing: run make test-export")
    return DEPS / path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def fetch(url, data=None):
    """The headers and text at a URL, with no proxy between."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, data, timeout=PATIENCE) as reply:
        return reply.headers, reply.read().decode()


def status(code, body=b"", **headers):
    """A reply. Underscores in a header's name become dashes."""
    lines = [f"HTTP/1.1 {code} Scripted", f"Content-Length: {len(body)}"]
    lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + body


def otlp_record(payload):
    return payload["resourceLogs"][0]["scopeLogs"][0]["logRecords"][0]


def attributes(owner):
    return {one["key"]: next(iter(one["value"].values())) for one in owner["attributes"]}


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    time: float

    @property
    def payload(self):
        """The JSON; of an envelope, the event."""
        return json.loads(self.body.splitlines()[-1])

    @property
    def incident(self):
        payload = self.payload
        if "resourceLogs" in payload:
            return json.loads(otlp_record(payload)["body"]["stringValue"])
        return payload

    @property
    def uuid(self):
        return self.payload.get("event_id") or self.incident["uuid"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(Request(self.path, self.headers, body, time.monotonic()))
        if callable(reply):
            self.close_connection = True
            reply(self.wfile)
        else:
            self.wfile.write(reply)

    do_GET = do_POST


class Receiver(ThreadingHTTPServer):
    """Refuses connections until start(). Gives the replies of `script` in turn, then `default`.

    A reply is bytes, or a function that is handed the connection.
    """

    def __init__(self, *script, default=status(200), tls=None):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.script = list(script)
        self.default = default
        self.requests = []
        self.scheme = "https" if tls else "http"
        self.serving = False
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def start(self):
        self.server_activate()
        self.serving = True
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def close(self):
        if self.serving:
            self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """obsd hangs up on the replies that never end."""

    def answer(self, request):
        self.requests.append(request)
        return self.script.pop(0) if self.script else self.default

    def url(self, kind="webhook"):
        user, path = {"otlp": ("", ""), "sentry": ("dsnkey@", "/42"), "webhook": ("", "/in")}[kind]
        return f"{self.scheme}://{user}127.0.0.1:{self.server_port}{path}"

    def sink(self, kind, **settings):
        return {"type": kind, "url": self.url(kind), **settings}

    def wait(self, count):
        wait_for(lambda: len(self.requests) >= count, f"{count} requests")
        return self.requests
