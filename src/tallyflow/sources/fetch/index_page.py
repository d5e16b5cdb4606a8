"""Reads one HTML page of a folder's listing: its files, its subfolders and its further pages."""

import re
from dataclasses import dataclass
from html.parser import HTMLParser
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from tallyflow.sources.fetch.urls import bare_url

PAGER_LABEL = re.compile(r"(?i)\W*((next|older|more|last)\b.{0,20}|(page )?\d+|[>»\u203a→]+)\W*")
PAGER_QUERY = re.compile(r"(?i)(^|&)(p|page\w*|offset|start|marker|cursor|after|continu[\w-]*)=")
PAGER_PATH = re.compile(r"(?i)pages?/\d+/?|(index|page|list\w*)[-_.]?\d*(\.(html?|php|aspx?))?")


@dataclass
class Link:
    """Holds the target and the text of one link on a page."""

    href: str
    is_next: bool = False  # it has rel="next"
    text: str = ""


class IndexPage(HTMLParser):
    """Collects the links of the HTML page at `url`."""

    def __init__(self, url: str, html: str) -> None:
        super().__init__()
        self.url = self.base = url
        self.links: list[Link] = []
        self.open_link: Link | None = None
        self.is_index = bool(re.search("Index of|Directory listing", html))
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in attrs}
        href = attributes.get("href", "").strip()
        is_next = "next" in attributes.get("rel", "").lower().split()
        try:
            target = urldefrag(urljoin(self.base, href)).url
            host = urlsplit(target).netloc
        except ValueError:  # not a URL, so no browser could follow it either
            return
        if host == urlsplit(bare_url(self.url)).netloc and self.url.startswith("https:"):
            target = re.sub("^http:", "https:", target)  # as a server behind a proxy writes them
        if tag == "base":
            self.base = target
        elif href and (tag == "a" or (tag == "link" and is_next)):
            self.links.append(Link(target, is_next))
            self.open_link = self.links[-1] if tag == "a" else None

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self.open_link = None

    def handle_data(self, data: str) -> None:
        if self.open_link:
            self.open_link.text += data

    def folder(self) -> str:
        """Return the URL of the folder that the page lists, which ends in a slash."""
        as_folder = bare_url(self.url).removesuffix("/") + "/"
        if any(_path_below(as_folder, link.href) for link in self.links):
            return as_folder
        return urljoin(bare_url(self.url), ".")  # the page is a file in it, such as index.html

    def entries(self, folder: str) -> dict[str, str]:
        """Return the URLs of what lies in `folder`, by name. A subfolder's name ends in a slash."""
        links = (link for link in self.links if not self._is_page(folder, link))
        urls = {_path_below(folder, link.href): bare_url(link.href) for link in links}
        return {name: url for name, url in urls.items() if name and "/" not in name[:-1]}

    def other_pages(self, folder: str) -> list[str]:
        """Return the URLs of the other pages of the listing that this one links to."""
        return [link.href for link in self.links if self._is_page(folder, link)]

    def _is_page(self, folder: str, link: Link) -> bool:
        if link.is_next:
            return True
        text, path = link.text.strip(), _path_below(folder, link.href)
        has_label = bool(PAGER_LABEL.fullmatch(text))
        if _plain(link.href).rstrip("/") in (_plain(url).rstrip("/") for url in (folder, self.url)):
            # Other queries only sort the same files, or pack them.
            query = urlsplit(link.href).query
            return bool(PAGER_QUERY.search(query)) or (has_label and bool(query))
        return has_label and text != path and bool(PAGER_PATH.fullmatch(path))


def _plain(url: str) -> str:
    """Return the URL without its scheme, query and escapes, which servers vary freely."""
    return unquote(bare_url(url).partition("://")[2], errors="surrogateescape")


def _path_below(folder: str, url: str) -> str:
    """Return the decoded path of `url` inside `folder`, or nothing if it lies elsewhere."""
    prefix, path = _plain(folder), _plain(url)
    return path.removeprefix(prefix) if path.startswith(prefix) else ""
