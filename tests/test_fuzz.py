"""Our own parsing code against plain Python. TALLYFLOW_FUZZ_SECONDS makes it run for longer."""

import os
import random
import re
import time
from contextlib import suppress
from fractions import Fraction
from importlib import import_module
from itertools import count

import polars as pl

from tallyflow.config.dataset import Dataset
from tallyflow.config.formats import FORMATS
from tallyflow.errors import TallyError
from tallyflow.formats.blocks import Cutter, Head
from tallyflow.formats.numbers import NumberReader
from tallyflow.formats.parser import Needs
from tallyflow.formats.times import read_times


def open_parser(dataset, head, needs):
    return import_module(f"tallyflow.formats.{dataset.traits.module}").open_parser(
        dataset, head, needs
    )


def rounds(least):
    deadline = time.monotonic() + float(os.environ.get("TALLYFLOW_FUZZ_SECONDS", 0))
    for seed in count():
        if seed >= least and time.monotonic() > deadline:
            return
        yield random.Random(seed)


def parse(parser, data, rng):
    size = rng.choice([1, 3, 20, 70, 10**6]) if len(data) < 150 else rng.choice([40, 130, 10**6])
    chunks = parser.translate(data[at : at + size] for at in range(parser.offset, len(data), size))
    return [parser.parse(block) for block in Cutter(parser.cut(), parser.first_line).blocks(chunks)]


def record_at(text, at):
    """The cells and the end of the RFC 4180 record at `at`; no cells for a stray quote."""
    cells = []
    while True:
        cell = ""
        if text[at] == '"':
            at += 1
            while at < len(text) and (text[at] != '"' or text[at + 1] == '"'):
                cell += text[at]
                at += 2 if text[at] == '"' else 1
            at += 1
        else:
            while text[at] not in ',"\r\n':
                cell += text[at]
                at += 1
        if at >= len(text) or text[at] not in ",\r\n":
            return None, None
        cells.append(cell)
        if text[at] != ",":
            return cells, at
        at += 1


def by_hand(text):
    rows, rejects, at = [], [], 0
    while at < len(text):
        line = len(re.findall(r"\r\n?|\n", text[:at])) + 1
        cells, end = record_at(text, at)
        if cells is None:
            end = re.compile("[\r\n]").search(text, at).start()
        if cells is None or any(
            part.strip(" ") and part != '""' for part in text[at:end].split(",")
        ):
            (rows.append(cells) if cells and len(cells) == 2 else rejects.append(line))
        at = end + 1 + text.startswith("\r\n", end)
    return rows, rejects


def test_csv_loses_no_row():
    dataset = Dataset(files=["x"], columns=["left", "right"], separator=",")
    parser = open_parser(dataset, Head(b"1,2\n", True), Needs("x"))
    pieces = [
        "a",
        "é",
        ",",
        ",",
        '"',
        '""',
        "\n",
        "\n",
        "\r\n",
        "\r",
        " ",
        'x,"y"\n',
        "a long cell, of text\n",
    ]
    for rng in rounds(300):
        text = "".join(rng.choices(pieces, [rng.random() for _ in pieces], k=rng.randrange(60)))
        blocks = parse(parser, text.encode(), rng)
        rows = [
            list(r) for b in blocks for r in zip(b.column("left"), b.column("right"), strict=True)
        ]
        rejects = sorted(reject.line for block in blocks for reject in block.rejections.listed)
        assert (rows, rejects) == by_hand(text if text.endswith("\n") else text + "\n"), repr(text)
        assert sum(block.read for block in blocks) == len(rows) + len(rejects)


def test_any_bytes_give_rows_or_a_message():
    pieces = [b"a", b"1", b" ", b" ", b",", b";", b"\t", b'"', b"\n", b"\n", b"\r", b"\xff", b"\0", b"\\", b"K1",
              b"20081104 110000 ", b"en A 1 0\n", b"en.wikipedia A desktop 1 A1\n"]  # fmt: skip
    for rng in rounds(400):
        data = b"".join(
            rng.choices(pieces, [rng.random() ** 3 for _ in pieces], k=rng.randrange(50))
        )
        form = rng.choice([*FORMATS, "csv", "csv"])
        needs = Needs("x-20230320-010000", rng.choice([(), ("a",)]))
        with suppress(TallyError):
            parser = open_parser(Dataset(files=["x"], format=form), Head(data, True), needs)
            blocks = parse(parser, data, rng)
            for block in blocks:
                for name in parser.columns:
                    assert len(block.column(name.strip().casefold()).to_list()) == len(
                        block.starts
                    ), data
                assert block.read == len(set(block.starts)) + block.rejections.count, data
            if form != "csv":
                lines = (
                    data.removesuffix(end := b"\r" if parser.cr_only else b"\n").split(end)
                    if data
                    else []
                )
                assert sum(block.read + block.empty for block in blocks) == len(lines), data


def test_every_well_written_number_is_read():
    for rng in rounds(150):
        mark = rng.choice(".,")
        group = rng.choice(["", " ", "'", "," if mark == "." else "."])
        texts, wanted = [], []
        for _ in range(3):
            whole, places = rng.randrange(10 ** rng.randint(1, 15)), rng.randrange(6)
            part, sign = rng.randrange(10**places), rng.choice([1, -1])
            text = f"{whole:,}".replace(",", group) + (f"{mark}{part:0{places}}" if places else "")
            texts.append(text if sign > 0 else rng.choice(["-{}", "({})", "{}-"]).format(text))
            wanted.append(sign * (whole + Fraction(part, 10**places)))
        values = NumberReader("c", mark, None, False).read(pl.Series(texts)).values
        assert list(map(Fraction, values)) == wanted, texts


def test_a_number_is_read_exactly_or_not_at_all():
    for rng in rounds(150):
        texts = [
            "".join(rng.choices("0123456789" * 2 + ".,-+e '", k=rng.randrange(9))) for _ in range(3)
        ]
        mark = rng.choice(".,")
        with suppress(TallyError):
            read_times("c", pl.Series(texts), None)
            numbers = NumberReader("c", mark, None, False).read(pl.Series(texts))
            for n, (text, value) in enumerate(zip(texts, numbers.values, strict=True)):
                if value is None:
                    assert not text.strip() or numbers.bad[n], text
                    assert not re.fullmatch(rf"-?\d+([{mark}]\d+)?", text), text
                else:
                    bare = re.sub(rf"[^-+e\d{mark}]", "", text).replace(",", ".")
                    assert Fraction(value) == Fraction(re.sub("(.+)-$", r"-\1", bare)), text
