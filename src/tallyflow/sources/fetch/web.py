"""A web server. Its errors are put in our own words, since the library's show the whole URL."""

import html
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote, unquote, urljoin

import requests
import urllib3
from requests.adapters import HTTPAdapter

from tallyflow.config.fetch import TIME_FIELD
from tallyflow.sources.fetch.server import (
    CHUNK_BYTES,
    USER_AGENT,
    Body,
    BrokenTransferError,
    RemoteFile,
    failure,
)
from tallyflow.sources.fetch.urls import UrlPattern, bare_url

TIMEOUT = 60  # seconds of silence
RETRIES = urllib3.Retry(
    5, status_forcelist=(408, 429, 500, 502, 503, 504), backoff_factor=0.5, raise_on_status=False
)
LACKING = (404, 410)
NO_HEAD = (400, 403, 405, 501)  # a signed URL, for one, allows GET alone
LINK = re.compile(r"""(?i)<a\s[^>]*?href\s*=\s*["']?([^"'\s>]+)""")
CURES = {
    401: " Put the user and password in ~/.netrc.",
    403: " Check the URL, and that you may read it.",
}


class Web:
    connections = 2

    def __init__(self) -> None:
        self.session = requests.Session()
        self.session.headers.update({"User-Agent": USER_AGENT, "Accept-Encoding": "identity"})
        adapter = HTTPAdapter(pool_maxsize=self.connections, pool_block=True, max_retries=RETRIES)
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, adapter)
        self.lock, self.listings = threading.Lock(), dict[str, list[str]]()

    def name_of(self, part: str) -> str:
        return unquote(part)

    def find(self, pattern: UrlPattern) -> list[RemoteFile]:
        if not pattern.needs_listing:
            return [RemoteFile(pattern.url)]
        address, mark, query = pattern.url.partition("?")
        folder, _, glob = address.rpartition("/")
        with self.lock:
            if folder not in self.listings:
                self.listings[folder] = self._listing(f"{folder}/{mark}{query}", pattern)
        names = _matching(self.listings[folder], glob or "*")
        return [RemoteFile(f"{folder}/{quote(name, safe='=')}{mark}{query}") for name in names]

    def probe(self, url: str) -> RemoteFile | None:
        with self._request("HEAD", url, LACKING + NO_HEAD) as response:
            if response.status_code not in NO_HEAD:
                return _describe(url, response) if response.ok else None
        with self._request("GET", url, LACKING) as response:
            return _describe(url, response) if response.ok else None

    @contextmanager
    def open(self, remote: RemoteFile, offset: int) -> Iterator[Body]:
        headers = {"Range": f"bytes={offset}-"} if offset else {}
        if offset and (validator := (remote.version or "").rpartition(" of ")[0]):
            headers["If-Range"] = validator
        with self._request("GET", remote.url, (), headers) as response:
            part = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
            start = int(part[1]) if part and response.status_code == 206 else 0
            now = remote if start else _describe(remote.url, response)
            yield Body(now, start, response.raw.stream(CHUNK_BYTES, decode_content=False))

    def _listing(self, url: str, pattern: UrlPattern) -> list[str]:
        with self._request("GET", url, LACKING) as response:
            if not response.ok:
                return []
            page, here = response.text, bare_url(response.url)
        links = (bare_url(urljoin(here, html.unescape(link))) for link in LINK.findall(page))
        inside = (unquote(link.removeprefix(here)) for link in links if link.startswith(here))
        names = sorted({name for name in inside if name and "/" not in name})
        family = TIME_FIELD.sub("*", bare_url(pattern.template)).rpartition("/")[2] or "*"
        # An error page with status 200 must not pass for a folder without files.
        if not _matching(names, family) and not re.search("Index of|Directory listing", page):
            raise failure(url, f"this page lists no file such as {family}. Check the URL.")
        return names

    @contextmanager
    def _request(
        self, method: str, url: str, allowed: tuple[int, ...], headers: dict[str, str] | None = None
    ) -> Iterator[requests.Response]:
        try:
            response = self.session.request(
                method, url, headers=headers, stream=True, timeout=TIMEOUT
            )
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise failure(url, _why_unreachable(error)) from None
        with response:
            if not response.ok and (status := response.status_code) not in allowed:
                cure = CURES.get(status, " Run again later.")
                raise failure(url, f"the server answers {status} {response.reason}.{cure}")
            try:
                yield response
                if method == "HEAD" or not response.ok:
                    response.raw.drain_conn()  # so that the connection can be used again
            except (requests.RequestException, urllib3.exceptions.HTTPError):
                raise BrokenTransferError from None


def _matching(names: list[str], glob: str) -> list[str]:
    wanted = re.compile(".*".join(re.escape(unquote(part)) for part in glob.split("*")))
    return [name for name in names if wanted.fullmatch(name)]


def _describe(url: str, response: requests.Response) -> RemoteFile:
    length, tag = response.headers.get("Content-Length", ""), response.headers.get("ETag", "W/")
    size = int(length) if length.isdecimal() else None
    validator = response.headers.get("Last-Modified", "") if tag.startswith("W/") else tag
    return RemoteFile(url, size, f"{validator} of {size}")


def _why_unreachable(error: Exception) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "its certificate cannot be verified. Set REQUESTS_CA_BUNDLE to your site's."
    if isinstance(error, requests.TooManyRedirects):
        return "it redirects without end. Check the URL."
    found = re.search(r"\[Errno -?\d+\] ([A-Za-z ]+)", str(error))
    return (
        f"cannot be reached ({found[1].strip().lower() if found else 'no answer'}). Check the URL, "
        "and this machine's network or HTTPS_PROXY."
    )
