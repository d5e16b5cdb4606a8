"""The manual's links lead somewhere, and each format has a page."""

import re

import pytest
from project import ROOT

from tallyflow.config.formats import FORMATS

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert not broken


def test_each_format_is_on_a_page():
    text = "".join(page.read_text() for page in ROOT.glob("docs/formats/*.md"))
    assert [name for name in FORMATS if not re.search(rf"[` ]{name}[`,}}]", text)] == []
