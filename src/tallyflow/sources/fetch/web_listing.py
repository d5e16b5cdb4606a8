"""Lists a folder on a web server, through its redirects and over all its pages."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

import requests

from tallyflow.sources.fetch.http_client import HttpClient
from tallyflow.sources.fetch.index_page import IndexPage, Link
from tallyflow.sources.fetch.server import failure

MISSING = (404, 410)
MOST_PAGES = 2000


class Listing(NamedTuple):
    """Holds the URLs of the files and subfolders in a web server's folder."""

    urls: dict[str, str]  # by name; a subfolder's name ends in a slash
    is_index: bool  # the server says that this is a listing, so it may be an empty one

    def matching(self, glob: str) -> list[str]:
        """Return the sorted names of the files that match `glob`, which is part of a URL."""
        wanted = re.compile(".*".join(re.escape(unquote(part)) for part in glob.split("*")))
        return sorted(name for name in self.urls if name[-1] != "/" and wanted.fullmatch(name))


def list_folder(client: HttpClient, url: str) -> Listing:
    """Return the whole listing at `url`, or fail. A folder that is missing is empty."""
    with client.request("GET", url, MISSING) as response:
        if not response.ok:
            return Listing({}, is_index=True)
        first = _parse(response)
    folder = first.folder()
    urls, seen, waiting = first.entries(folder), {first.url}, first.other_pages(folder)
    while waiting:
        if (link := waiting.pop()) in seen:
            continue
        seen.add(link)
        if len(seen) > MOST_PAGES:
            raise failure(
                url, f"its listing has over {MOST_PAGES:,} pages. Name the files instead."
            )
        if _origin(link) != _origin(first.url):
            raise failure(url, "its listing goes on at another server. Name the files instead.")
        with client.request("GET", _with_access(link, url), ()) as response:
            page = _parse(response)
        entries, further = page.entries(folder), page.other_pages(folder)
        if not (entries or further or page.is_index):
            raise failure(url, "a later page of its listing is not a listing. Run again later.")
        urls |= entries
        waiting += further
    return Listing({name: _with_access(link, url) for name, link in urls.items()}, first.is_index)


def _parse(response: requests.Response) -> IndexPage:
    if "charset" not in response.headers.get("Content-Type", "").lower():
        response.encoding = "utf-8"  # requests would assume Latin-1
    page = IndexPage(response.url, response.text)
    if following := response.links.get("next"):
        page.links.append(Link(urljoin(response.url, following["url"]), is_next=True))
    return page


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.rpartition("@")[2].lower()


def _with_access(link: str, configured: str) -> str:
    """Add the configured URL's user, password and query to a link, if it is on the same server."""
    (scheme, host), (configured_scheme, configured_host) = _origin(link), _origin(configured)
    if host != configured_host or scheme not in (configured_scheme, "https"):
        return link
    parts, access = urlsplit(link), urlsplit(configured)
    own_keys = {pair.partition("=")[0] for pair in parts.query.split("&")}
    added = (pair for pair in access.query.split("&") if pair.partition("=")[0] not in own_keys)
    query = "&".join(filter(None, [parts.query, *added]))
    return parts._replace(netloc=access.netloc, query=query).geturl()
