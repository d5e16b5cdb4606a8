"""What `fetch` makes of a web server's listings."""

import io

import polars as pl
import pytest
from test_fetch import TOTAL, visible
from web_server import WebServer

TABLE_MARKS = {
    "Delta": "_delta_log/0.json",
    "Iceberg": "metadata/v1.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}


def parquet_of(*values):
    pl.DataFrame({"v": values}).write_parquet(file := io.BytesIO())
    return file.getvalue()


def serve(server, *names, content=b"v\n1\n"):
    for name in names:
        (server.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (server.folder / name).write_bytes(content)


def page(html, **headers):
    return 200, html.encode(), {"Content-Type": "text/html", **headers}


def test_links_are_read_as_a_browser_reads_them(project, server):
    names = ["Cote_d'Ivoire.csv", "New Zealand.csv", "R&D.csv", "Zürich.csv", "a.csv", "b.csv"]
    serve(server, *(f"my files/{name}" for name in [*names, "old.csv"]))
    server.pages["/my%20files/"] = page(
        """<a href="Cote_d'Ivoire.csv">x</a> <A HREF='New Zealand.csv'>x</A>
        <a href="R&amp;D.csv">x</a> <a href="/my files/Zürich.csv">x</a>
        <a title="a > b" data-href="no.csv" href=a.csv>x</a> <a href=" ./b.csv#top ">2</a>
        <!-- <a href="old.csv">x</a> --> <a href="http://[bad">x</a> <a href="?C=N;O=D">Name</a>"""
    )
    dataset = {"fetch": f"{server.url}/my files/*.csv", "duplicates": "count"}
    assert project.run(dataset, TOTAL).rows() == [["6", "6"]]
    assert visible(project) == names
    assert not [each for each in server.requests if "?" in each["path"]]


@pytest.mark.parametrize(
    ("address", "pager"),
    [
        ("/out/?page={}", '<a href="{}"><img src="arrow.png"></a>'),
        ("/out/?from={}", '<a href="{}"><b>Next</b> &raquo;</a>'),
        ("/out/index{}.html", '<a href="{}">Older files</a>'),
        ("/out/page/{}/", '<a href="{}">&gt;</a>'),
        ("/browse?n={}", '<link rel="next" href="{}">'),
        ("/browse?n={}", None),
    ],
)
def test_every_page_of_a_listing_is_read(project, server, address, pager):
    serve(server, "out/0.csv", "out/1.csv", "out/2.csv")
    addresses = ["/out/", address.format(2), address.format(3)]
    for number, following in enumerate([*addresses[1:], addresses[1]]):
        link = f'<a href="/out/{number}.csv">x</a>'
        if pager:
            server.pages[addresses[number]] = page(link + pager.format(following))
        else:
            server.pages[addresses[number]] = page(link, Link=f'<{following}>; rel="next"')
    dataset = {"fetch": f"{server.url}/out/", "duplicates": "count"}
    assert project.run(dataset, TOTAL).rows() == [["3", "3"]]

    for broken in ((404, b""), page("Please log in")):
        server.pages[addresses[2]] = broken
        assert "Run again later" in project.fails() and len(visible(project)) == 3


def test_a_listing_without_end_is_refused(project, server, monkeypatch):
    monkeypatch.setattr("tallyflow.sources.fetch.web_listing.MOST_PAGES", 3)
    for number, path in enumerate(["/", "/?p=1", "/?p=2", "/?p=3"], 1):
        server.pages[path] = page(f'<a href="a.csv">x</a><a href="?p={number}">x</a>')
    assert "has over 3 pages" in project.fails({"fetch": f"{server.url}/"}, TOTAL)


@pytest.mark.parametrize("target", ["/v2/", "/v2/index.html", "/v2"])
def test_files_are_fetched_from_where_the_listing_redirects(project, server, target):
    serve(server, "v2/a.csv")
    serve(server, "latest/a.csv", content=b"v\n100\n")
    server.pages["/latest/?key=1"] = (302, b"", {"Location": target})
    server.pages[target] = page('<a href="/v2/a.csv">x</a>')
    url = server.url.replace("//", "//ann:secret@") + "/latest/*.csv?key=1"
    assert project.run({"fetch": url}, TOTAL).rows() == [["1", "1"]]
    last = server.requests[-1]
    assert last["path"] == "/v2/a.csv?key=1" and "Authorization" in last


def test_another_server_gets_no_password_or_query(project, server, tmp_path):
    with WebServer(tmp_path / "mirror") as mirror:
        serve(mirror, "a.csv")
        server.pages["/?key=HUSH"] = (302, b"", {"Location": f"{mirror.url}/"})
        url = server.url.replace("//", "//ann:HUSH@") + "/*.csv?key=HUSH"
        assert project.run({"fetch": url}, TOTAL).rows() == [["1", "1"]]
        assert "HUSH" not in str(mirror.requests) and "Authorization" not in str(mirror.requests)


@pytest.mark.parametrize("kind", TABLE_MARKS)
def test_the_files_of_a_table_are_refused(project, server, kind):
    files = ["t/a.parquet", "t/data/day=1/a.parquet", "plain/day=1/a.parquet"]
    serve(server, *files, f"t/{TABLE_MARKS[kind]}", content=parquet_of(1))
    for folder in ("t", "t/data/day=1"):
        dataset = {"fetch": f"{server.url}/{folder}/*.parquet", "format": "parquet"}
        assert f"{server.url}/t is a table in {kind} format" in project.fails(dataset, TOTAL)
    server.pages["/plain/"] = (403, b"")
    dataset = {"fetch": f"{server.url}/plain/day=1/*.parquet", "format": "parquet"}
    assert project.run(dataset, TOTAL).rows() == [["1", "1"]]
