"""A proxy on loopback before the tests' S3 server. It counts requests, and spoils answers on demand."""

import http.client
import os
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import pytest

from tallyflow.sources import object_stream


class Request(NamedTuple):
    method: str
    key: str  # nothing for a listing
    headers: dict
    size: int  # of the server's whole answer


class Reply(NamedTuple):
    status: int
    headers: dict  # by their names in lower case
    body: bytes


def refusal(code, status=403):
    body = f"<Error><Code>{code}</Code><Message>HUSH</Message></Error>".encode()
    return Reply(status, {"content-length": str(len(body))}, body)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        proxy, key = self.server, unquote(urlsplit(self.path).path)[1:].partition("/")[2]
        headers = dict(self.headers)
        if key:
            proxy.before(key, headers)
        with closing(http.client.HTTPConnection(proxy.upstream)) as server:
            server.request(self.command, self.path, headers=headers)
            answer = server.getresponse()
            fields = {name.lower(): value for name, value in answer.getheaders()}
            reply = Reply(answer.status, fields, answer.read())
        fields.pop("transfer-encoding", None)
        fields.setdefault("content-length", str(len(reply.body)))
        request = Request(self.command, key, headers, len(reply.body))
        proxy.requests.append(request)
        status, fields, body = proxy.rewrite(request, reply)
        sent = body[: proxy.most_bytes] if key and status == 206 else body
        self.close_connection = sent != body or "content-length" not in fields
        self.send_response_only(status)
        for name, value in fields.items():
            self.send_header(name, value)
        if "content-length" not in fields:
            self.send_header("Connection", "close")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(sent)

    do_HEAD = do_GET

    def handle(self):
        with suppress(ConnectionError):  # a reader may leave early
            super().handle()


class Proxy(ThreadingHTTPServer):
    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.url = urlsplit(upstream).netloc, f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.most_bytes = None  # of an object's range; then the connection is cut
        self.before = lambda key, headers: None  # is called before each request for an object
        self.rewrite = lambda request, reply: reply

    def taken(self):
        """The requests since the last call."""
        requests, self.requests = self.requests, []
        return requests


@contextmanager
def proxy_to(upstream):
    with Proxy(upstream) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


@pytest.fixture
def proxy(s3, monkeypatch):
    monkeypatch.setattr(object_stream, "BACKOFF", 0)
    with proxy_to(os.environ["AWS_ENDPOINT_URL"]) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
        yield proxy
