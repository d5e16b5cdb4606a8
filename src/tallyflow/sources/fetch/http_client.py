"""Sends HTTP requests. Errors are put in our own words, since the library's show the whole URL."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import requests
import urllib3
from requests.adapters import HTTPAdapter

from tallyflow.errors import TallyError
from tallyflow.sources.fetch.server import BrokenTransferError, failure, user_agent
from tallyflow.sources.fetch.urls import bare_url
from tallyflow.wording import duration

CONNECTIONS = 2
TIMEOUT = 60  # seconds of silence
RETRIES = 5
BACKOFF = 0.5  # seconds before the first retry; each further one waits twice as long
LONGEST_WAIT = 300  # seconds of Retry-After
BUSY = (408, 429, 500, 502, 503, 504)
WHOLE = (200, 203)  # the only statuses whose body is all that was asked for
WIKIMEDIA = "wikimedia.org"
CURES = {
    202: "It is still preparing the file. Run again later.",
    204: "Check the URL.",
    401: "Put the user and password in ~/.netrc.",
    403: "Check the URL, and that you may read it.",
}
NETWORK_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError)


class HttpClient:
    """Sends requests, retries when a server is busy, and says when a server asks it to wait."""

    def __init__(
        self, contact: str | None, say: Callable[[str], None], stopped: threading.Event
    ) -> None:
        self.contact, self.say, self.stopped = contact, say, stopped
        self.session = requests.Session()
        self.session.headers["User-Agent"] = user_agent(contact)
        self.session.headers["Accept-Encoding"] = "identity"
        # urllib3 retries connections only, since it would wait out a Retry-After in silence.
        self.retry = urllib3.Retry(
            RETRIES, backoff_factor=BACKOFF, respect_retry_after_header=False
        )
        adapter = HTTPAdapter(pool_maxsize=CONNECTIONS, pool_block=True, max_retries=self.retry)
        for scheme in ("http://", "https://"):
            self.session.mount(scheme, adapter)

    @contextmanager
    def request(
        self, method: str, url: str, allowed: tuple[int, ...], headers: dict[str, str] | None = None
    ) -> Iterator[requests.Response]:
        """Yield the streamed response. A status that is not `WHOLE` or `allowed` is an error."""
        with self._send_until_served(method, url, headers) as response:
            if response.status_code not in WHOLE + allowed:
                raise failure(url, f"{_answer(response)}. {self._cure(response)}")
            try:
                yield response
                if method == "HEAD" or not response.ok:
                    response.raw.drain_conn()  # so that the connection can be used again
            except NETWORK_ERRORS:
                raise BrokenTransferError from None

    def _send_until_served(
        self, method: str, url: str, headers: dict[str, str] | None
    ) -> requests.Response:
        for retries in range(RETRIES + 1):
            try:
                response = self.session.request(
                    method, url, headers=headers, stream=True, timeout=TIMEOUT
                )
            except NETWORK_ERRORS as error:
                raise failure(url, _why_unreachable(error)) from None
            if response.status_code not in BUSY or retries == RETRIES:
                break
            response.close()
            self._wait(url, response, BACKOFF * 2**retries)
        return response

    def _wait(self, url: str, response: requests.Response, backoff: float) -> None:
        seconds = 0.0
        with suppress(urllib3.exceptions.InvalidHeader):
            seconds = self.retry.parse_retry_after(response.headers.get("Retry-After", "0"))
        if seconds > LONGEST_WAIT:
            cause = f"{_answer(response)}, and asks for a wait of {duration(seconds)}"
            raise failure(url, f"{cause}. Run again then: finished files are kept.")
        if seconds:
            self.say(
                f"{bare_url(url)}: {_answer(response)}. Waiting {duration(seconds)}, as asked."
            )
        if self.stopped.wait(seconds or backoff):
            raise TallyError("stopped.")

    def _cure(self, response: requests.Response) -> str:
        on_wikimedia = f".{urlsplit(response.url).hostname}".endswith(f".{WIKIMEDIA}")
        if on_wikimedia and response.status_code in (403, 429) and not self.contact:
            return "Wikimedia asks who is downloading. Set fetch.contact to your email address."
        return CURES.get(response.status_code, "Run again later.")


def _answer(response: requests.Response) -> str:
    return f"the server answers {response.status_code} {response.reason}"


def _why_unreachable(error: Exception) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "its certificate cannot be verified. Set REQUESTS_CA_BUNDLE to your site's."
    if isinstance(error, requests.TooManyRedirects):
        return "it redirects without end. Check the URL."
    cause = re.search(r"\[Errno -?\d+\] ([A-Za-z ]+)", str(error))
    return (
        f"cannot be reached ({cause[1].strip().lower() if cause else 'no answer'}). Check the URL, "
        "and this machine's network or HTTPS_PROXY."
    )
