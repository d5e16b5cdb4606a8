"""A proxy on loopback before the tests' S3 server. It counts requests, and spoils answers on demand."""

import http.client
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit


class Request(NamedTuple):
    method: str
    key: str  # nothing for a listing
    headers: dict
    size: int  # of the server's whole answer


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
            body = answer.read()
        proxy.requests.append(Request(self.command, key, headers, len(body)))
        sent = body[: proxy.most_bytes] if key and answer.status == 206 else body
        self.close_connection = sent != body
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        if not answer.getheader("Content-Length"):
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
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
