"""The reader against Python's `csv`, `bytes.decode` and `str.split`."""

import csv
import io
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from importlib import import_module
from urllib.parse import quote

import numpy as np
from fuzzing import fuzz, jumble

from tallyflow.config.dataset import Dataset
from tallyflow.config.formats import FORMATS
from tallyflow.errors import TallyError
from tallyflow.formats import prefilter
from tallyflow.formats.blocks import Cutter
from tallyflow.formats.csv.labels import label_of
from tallyflow.formats.logs.access_log import split_any_lines, split_plain_lines
from tallyflow.formats.parser import LINES, Head, Needs
from tallyflow.kernels import codes
from tallyflow.kernels.compiled import loops
from tallyflow.kernels.records import Dialect

LINE_END = re.compile(r"\r\n?|\n")
TEXT_FORMATS = [name for name, traits in FORMATS.items() if not traits.binary]
STAND_IN = "\x1f"  # for a separator that `csv` cannot take


def test_reader():
    fuzz(one_round, 250)


def one_round(rng):
    check_any_text(rng)
    check_written_rows(rng)
    check_labels(rng)
    check_aligned(rng)
    check_utf_8(rng)
    check_sieve(rng)
    check_wikipedia(rng)
    check_log_lines(rng)
    check_any_bytes(rng)


def blocks(rng, cutter, data, line=1):
    size = rng.choice([1, 3, 20, 64, 10**4] if len(data) < 100 else [63, 64, 130, 10**4])
    return cutter.blocks(io.BytesIO(data).readinto, size, line, is_shared=rng.random() < 0.5)


def parsed(rng, data, needs, head=None, **settings):
    dataset = Dataset(files=["x"], **settings)
    module = import_module(f"tallyflow.formats.{dataset.traits.module}")
    parser = module.open_parser(dataset, Head(head or data, True), needs)
    cut = blocks(rng, parser.cutter, data[parser.offset :], parser.first_line)
    return parser, [parser.parse(block) for block in cut]


def rows_of(batches, names):
    return [
        [cell.decode() for cell in row]
        for batch in batches
        for row in zip(*(batch.column(name, None).to_list() for name in names), strict=True)
    ]


def records_by_csv(text, separator, escape, comment):
    """Each record's line, and its cells or else STRAY or COMMENT."""
    gap, pair = re.escape(separator), r"\\." if escape else "(?!)"
    bare = rf'(?! *")(?:{pair}|(?!{gap}|{pair})[^\r\n])*+'
    field = rf'(?:"(?:{pair}|""|[^"])*+"|{bare})'
    record, at = re.compile(rf"(?s){field}(?:{gap}{field})*+(?:\r\n?|\n)"), 0
    while at < len(text):
        line, end = len(LINE_END.findall(text[:at])) + 1, LINE_END.search(text, at).end()
        if comment and text.startswith(comment, at):
            yield line, codes.COMMENT
        elif found := record.match(text, at):
            plain = re.sub(rf"(?s){pair}|({gap})", lambda m: STAND_IN if m[1] else m[0], found[0])
            lines = io.StringIO(plain, newline="")
            (cells,) = csv.reader(lines, delimiter=STAND_IN, escapechar=escape or None)
            yield line, [cell.replace(STAND_IN, separator) for cell in cells or [""]]
            end = found.end()
        else:
            yield line, codes.STRAY
        at = end


def check_any_text(rng):
    separator = rng.choice([",", ",", ",", "\t", "::", "§", "|~|"])
    escape, comment = rng.choice(["", "", "\\"]), rng.choice(["", "", "#", "//"])
    pieces = [*'aé"\n\r #/:', '""', "\r\n", "\\a", '\\"', "\\\\", "\\\n", "long text " * 4]
    pieces += [separator, separator, f"\\{separator}", f'x{separator}"y"\n', f'{separator}"\n"']
    text = jumble(rng, pieces, 90)
    marks = (each.encode() for each in (separator, '"', escape, comment))
    found = []
    dialect = Dialect(*marks, lone_cr=True)
    for block in blocks(rng, Cutter(dialect), text.encode()):
        records = block.split(dialect)
        assert (
            records.content_flags
            == loops.inspect_text(block.data, block.size) | records.content_flags
        )
        numbers = np.arange(len(records), dtype=np.uint32)
        widths, odd = np.diff(records.firsts), dict(divmod(each, 32) for each in records.irregular)
        columns = [records.column(numbers, n).to_list() for n in range(widths.max())]
        for n, before in enumerate(records.lines_before(numbers).tolist()):
            cells = [column[n].decode() for column in columns[: widths[n]] if n not in odd]
            assert n in odd or records.cells(n) == cells, repr(text)
            found.append((block.first_line + before, odd.get(n, cells)))
    closed = text + "\n" * (text[-1:] not in ("", "\n"))
    assert found == list(records_by_csv(closed, separator, escape, comment)), repr(text)


def check_log_lines(rng):
    """The kernel for plain lines against the general splitter, which must agree on all that it takes."""
    lines = []
    for _ in range(20):
        path, size = "/" + "long" * rng.randrange(40), rng.choice(["-", "0", "51234"])
        line = f'10.0.0.{rng.randrange(256)} - ann [03/Mar/2024:10:00:00 +0000] "GET {path} HTTP/1.1" 200 {size}'
        lines.append(
            line + rng.choice(["", ' "-" "curl/8"', f' "{path}" "Mozilla/5.0 (X11; Linux) [en]"'])
        )
    for row in range(5, len(lines)):
        at = rng.choice([0, len(lines[row]), *rng.choices(range(len(lines[row])), k=8)])
        piece = rng.choice(["", "x" * 70, "9" * 45, "\xa0", *' "[],-\\\t\r1é'])
        lines[row] = lines[row][:at] + piece + lines[row][at + rng.choice([0, 1, 1, 200]) :]
    records = LINES.split_bytes(
        "".join(line + rng.choice(["\n", "\r\n"]) for line in lines).encode()
    )
    fields, others = split_plain_lines(records)
    assert others.min(initial=5) >= 5
    taken = np.setdiff1d(np.arange(len(records)), others).astype(np.uint32)
    whole = records.column(taken, 0).trimmed()
    general, fits = split_any_lines(whole)
    assert fits.all() and not whole.find(ord("\\"))[1], lines
    for name, cells in general.items():
        assert fields[name][taken].to_list() == cells.to_list(), (name, lines)


def check_written_rows(rng):
    """Through the whole parser, with short, long and stray rows among those that `csv` wrote."""
    separator, ending = rng.choice(",;\t|"), rng.choice(["\n", "\r\n", "\r"])
    escape, ragged = rng.choice([None, "\\"]), rng.random() < 0.5
    style = {"delimiter": separator, "escapechar": escape, "doublequote": not escape}
    style["quoting"] = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text, rows, rejects = separator.join("abc") + ending, [], []
    head = (text + separator.join(["x1", "2", "3"]) + ending).encode()
    for n in range(rng.randrange(20)):
        # A cell with both line ends and separators may be refused as swallowed rows.
        pieces = [*'xé" \\', *rng.choice([[separator], ["\n", "\r\n"]]), "long text " * 3]
        pieces = pieces if n % 2 else [each for each in pieces if "\n" not in each]
        cells = [f"x{n}", *(jumble(rng, pieces, 5) for _ in range(rng.choice([1, 2, 2, 2, 3])))]
        cells[-1] += "z" * (len(cells) > 3)
        csv.writer(out := io.StringIO(), **style).writerow(cells)
        stray = rng.random() < 0.1
        if stray or len(cells) > 3 or (len(cells) < 3 and not ragged):
            rejects.append(len(LINE_END.findall(text)) + 1)
        else:
            rows.append([*cells, ""][:3])
        text += (f'"x"y{separator}z' if stray else out.getvalue()[:-2]) + ending
    data = text.removesuffix(rng.choice(["", ending]) if rows else "").encode()
    settings = {"separator": separator, "escape": escape, "ragged": ragged}
    _, batches = parsed(rng, data, Needs("x"), head, **settings)
    assert rows_of(batches, "abc") == rows, repr(text)
    listed = sorted(each.line for batch in batches for each in batch.rejections.listed)
    assert (listed, sum(b.read for b in batches)) == (rejects, len(rows + rejects)), repr(text)


def check_labels(rng):
    """The compiled screen misses no label in the first text column, or beside an empty cell."""
    pieces = [
        "Total",
        "SUMME",
        "Итого",
        "合計",
        "sum",
        "mean",
        "north",
        "ly",
        " ",
        " ",
        "*",
        ":",
        "é",
    ]
    style = {"quoting": rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])}
    style["lineterminator"] = rng.choice(["\n", "\r\n"])
    order, gaps = rng.choice([[0, 1, 2], [1, 0, 2], [2, 1, 0]]), rng.choice([0, 0.1])
    rows = [[jumble(rng, pieces, 3), "" if rng.random() < gaps else "7", "8"] for _ in range(30)]
    texts = []
    for table in ([["firm", "n", "m"], ["a", "3", "4"], ["b", "1", "2"]], rows):
        csv.writer(out := io.StringIO(), **style).writerows(
            [row[n] for n in order] for row in table
        )
        texts.append(out.getvalue().encode())
    _, batches = parsed(rng, b"".join(texts), Needs("x"), texts[0])
    found = {each.line for batch in batches for each in batch.suspects(99, None)}
    assert found >= {line for line, row in enumerate(rows, 4) if label_of(row[0])}, texts
    head, labels = b"id,k\n1,a\n2,b\n", [row[0] for row in rows]
    text = "".join(f'"{label}",c\n3,d\n' for label in labels)
    _, batches = parsed(rng, head + text.encode(), Needs("x"), head)
    found = {each.cells[0] for batch in batches for each in batch.suspects(99, None)}
    assert found >= set(filter(label_of, labels)), text


def check_aligned(rng):
    rows = [["a", "b"], *([f"x{n}", jumble(rng, [*"yé,", "long" * 20], 4) + "z"] for n in range(9))]
    blanks = [" ", "\t", "   "]
    lines = (
        jumble(rng, blanks, 2) + (jumble(rng, blanks, 3) + " ").join(row) + jumble(rng, blanks, 2)
        for row in rows
    )
    text = rng.choice(["\n", "\r\n"]).join(lines)
    _, batches = parsed(rng, text.encode(), Needs("x", ("a",)), separator="whitespace")
    assert rows_of(batches, "ab") == rows[1:], repr(text)


def check_utf_8(rng):
    pieces = [
        each.encode() for each in "aé\u0301\u07ff\u0800\ud7ff\ue000\ufeff\U00010000\U0010ffff\0\1"
    ]
    for _ in range(10):
        data = bytearray(b"a" * rng.randrange(64) + jumble(rng, pieces, 60) + b"a")
        for _ in range(rng.randrange(3)):
            data[rng.randrange(len(data))] = rng.choice(
                b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5\xff"
            )
        holds, text = Dialect().split_bytes(bytes(data)).content_flags, data.decode(errors="ignore")
        assert bool(holds & codes.NOT_UTF8) == (text.encode() != data), data
        for bit, pattern in [
            (codes.LOW_BYTES, "[\0\1]"),
            (codes.NON_ASCII, "[^\0-\x7f]"),
            (codes.COMBINING, "\u0301"),
            (codes.BOM, "\ufeff"),
        ]:
            assert holds & bit or not re.search(pattern, text), data


def check_sieve(rng):
    sizes = [prefilter.SHORTEST_LITERAL, 4, 5, prefilter.LONGEST_LITERAL]
    literals = tuple(
        bytes(rng.choices(b"ab", k=rng.choice(sizes))) for _ in range(rng.randint(1, 4))
    )
    data = jumble(rng, [b"a", b"b", b"\n", b"\n", b"c" * 40, literals[0], literals[0][1:]], 150)
    first = rng.choice([1, prefilter.HEAD_LINES - 70, prefilter.HEAD_LINES - 2, 5000])
    lines = list(enumerate(data.splitlines(), first))
    sifting = prefilter.Prefilter(literals)
    kept = [*map(sifting.sift, blocks(rng, Cutter(), data, first)), sifting.rest()]
    assert [
        pair
        for block in filter(None, kept)
        for pair in zip(block.line_numbers.tolist(), block.content().splitlines(), strict=True)
    ] == [
        (n, line)
        for n, line in lines
        if n <= prefilter.HEAD_LINES or n == lines[-1][0] or any(each in line for each in literals)
    ], (literals, data)


def check_wikipedia(rng):
    form = rng.choice(["wikistats", "pagecounts", "pageviews", "pageview_complete"])
    day, text, rows, hours, rejects = datetime(2023, 3, 20, tzinfo=UTC), "", [], [], []
    for line in range(1, rng.randrange(1, 25)):
        title = "T" + jumble(rng, [*"a_é,/語", "Long_title" * 3], 8)
        spelt = rng.choice([title, quote(title, safe="")])
        counts = {
            hour: rng.randrange(10 ** rng.randint(1, 12)) for hour in rng.sample(range(24), 3)
        }
        hits, time = sum(counts.values()), day + timedelta(hours=rng.randrange(-9000, 9000))
        code = "".join(f"{chr(65 + hour)}{count}" for hour, count in counts.items())
        fields = {
            "wikistats": [f"{time:%Y%m%d %H%M%S}", "en", spelt, hits, 7],
            "pageview_complete": ["en.wikipedia", spelt, rng.choice(["12 desktop", "desktop"]), hits, code],
        }.get(form, ["en", spelt, hits, 0])  # fmt: skip
        if rng.random() < 0.1:
            fields = rng.choice([fields[:2], [*fields[:-2], "1x", fields[-1]], [*fields, 1, 1]])
            rejects.append(line)
        elif form == "pageview_complete":
            rows += [["en", title, str(count)] for count in counts.values()]
            hours += [day + timedelta(hours=hour) for hour in counts]
        else:
            rows.append(["en", title, str(hits)])
            hours.append(time if form == "wikistats" else day)
        text += " ".join(map(str, fields)) + rng.choice(["\n", "\n", "\r\n"])
    name = "pageviews-20230320-" + ("user" if form == "pageview_complete" else "000000")
    _, batches = parsed(rng, text.encode(), Needs(name), format=form, stamp="start")
    assert rows_of(batches, ["language", "title", "hits"]) == rows, text
    assert [h for batch in batches for h in batch.hours(None)] == [h.timestamp() for h in hours]
    assert sorted(each.line for b in batches for each in b.rejections.listed) == rejects, text


def check_any_bytes(rng):
    """They give rows or a message, and no line goes uncounted."""
    pieces = [bytes([byte]) for byte in b'a1  ,;\t"\n\n\r\xff\0\\%-#'] + [
        b"\xef\xbb\xbf",
        b"%C3",
        b"K1",
    ]
    pieces += [b"20081104 110000 ", b"en A 1 0\n", b"en.wikipedia A desktop 1 A1\n", b', "']
    pieces += [
        b'{"a":1}\n',
        b'h - - [01/Mar/2024:23:30:00 -0800] "GET /a?b HTTP/1.1" 200 5',
        b' "x"',
    ]
    data, form = jumble(rng, pieces, 60), rng.choice([*TEXT_FORMATS, "csv", "csv", "csv"])
    data = rng.choice([b"", b'[{"a": 1}, ']) + data if form == "json" else data
    options = [{}, {"escape": "\\"}, {"ragged": True}, {"separator": ", "}, {"quote": None}]
    settings = rng.choice(options) if form == "csv" else {}
    if form == "fixed":
        settings = {
            "layout": {"a": "1-2", "b": {"at": "2-5", "places": 1}},
            "ragged": rng.random() < 0.5,
        }
    with suppress(TallyError):
        parser, batches = parsed(rng, data, Needs("x-20230320-010000"), format=form, **settings)
        for batch in batches:
            for name in set(parser.columns) - {"time"}:
                assert len(batch.column(name.strip().casefold(), None).to_list()) == len(batch)
            assert batch.read == len(set(batch.kept)) + batch.rejections.count, data
        if form not in ("csv", "excel", "fixed"):  # these may have a header
            end = b"\r" if parser.cutter.cr_only else b"\n"
            lines = data.removesuffix(end).split(end) if data else []
            assert sum(batch.read + batch.empty for batch in batches) == len(lines), data
