"""A web server on loopback that serves a folder, and misbehaves on request."""

import html
import re
import sys
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote, unquote


class WebServer(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, folder, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.folder, self.url = Path(folder), f"http://127.0.0.1:{self.server_port}"
        self.faults = defaultdict(list)  # by name: what its next GETs meet
        self.requests = []
        self.headers = {}  # what files are sent with in place of the usual; None leaves one out
        self.pages = {}  # by path and query: a status, a body and headers
        self.ignores_if_range = False
        self.lock, self.connections, self.most_connections = threading.Lock(), 0, 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client may hang up."""

    def downloads(self):
        """The names that were asked for since the last call."""
        names = [each["name"] for each in self.requests if each["method"] == "GET" and each["name"]]
        self.requests.clear()
        return sorted(names)


class Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def log_message(self, *_):
        pass

    def handle_one_request(self):
        if self.rfile.peek(1):
            with self.server.lock:
                self.server.connections += 1
                self.server.most_connections = max(
                    self.server.most_connections, self.server.connections
                )
        super().handle_one_request()

    def do_GET(self):
        address = unquote(self.path.partition("?")[0])
        name, path = address.rpartition("/")[2], self.server.folder / address.lstrip("/")
        self.server.requests.append(
            {
                "method": self.command,
                "name": name,
                "path": self.path,
                "at": time.monotonic(),
                **self.headers,
            }
        )
        faults = self.server.faults[name]
        fault = faults.pop(0) if faults and (self.command == "GET" or faults[0] == 405) else None
        if isinstance(fault, tuple):
            self.answer(*fault)
        elif self.path in self.server.pages:
            self.answer(*self.server.pages[self.path])
        elif isinstance(fault, int):
            self.answer(fault, b"", {"Retry-After": "1"} if fault == 429 else {})
        elif fault == "page":
            self.answer(200, b"<!DOCTYPE html><title>Please log in</title>")
        elif path.is_dir():
            names = (each.name + "/" * each.is_dir() for each in path.iterdir())
            links = (f'<a href="{html.escape(quote(name))}">x</a>' for name in names)
            self.answer(200, f'Index of <a href="../">up</a>{"".join(links)}'.encode())
        elif path.is_file():
            self.send_file(path, fault)
        else:
            self.answer(404, b"")

    do_HEAD = do_GET

    def send_file(self, path, fault):
        content = path.read_bytes()
        status, headers = 200, {"ETag": f'"{path.stat().st_mtime_ns}"', **self.server.headers}
        wanted = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        condition = None if self.server.ignores_if_range else self.headers.get("If-Range")
        unchanged = condition in (None, headers["ETag"], headers.get("Last-Modified"))
        if wanted and unchanged and fault != "whole":
            headers["Content-Range"] = f"bytes {wanted[1]}-{len(content) - 1}/{len(content)}"
            status, content = 206, content[int(wanted[1]) :]
        if callable(fault):  # the transfer breaks, and this happens before the next
            fault()
            fault = "drop"
        self.answer(status, content, headers, {"drop": len(content) // 2, "hang up": 0}.get(fault))

    def answer(self, status, content, headers=(), cut=None):
        self.send_response(status)
        headers = {"Content-Length": len(content), **dict(headers)}
        for key, value in headers.items():
            if value is not None:
                self.send_header(key, value)
        self.end_headers()
        time.sleep(0.001)
        with self.server.lock:
            self.server.connections -= 1
        if self.command == "GET":
            self.wfile.write(content[:cut])
        self.close_connection |= cut is not None or headers["Content-Length"] is None


if __name__ == "__main__":
    WebServer(sys.argv[1], int(sys.argv[2])).serve_forever()
