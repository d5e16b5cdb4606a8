import bz2
import random

import pytest

LINES = {"format": "lines"}
NUMBERS = random.Random(0).choices(range(10**9), k=60_000)
TEXT = b"".join(b"%d\n" % number for number in NUMBERS)
STREAM = bz2.compress(TEXT, 1)  # six blocks of 100 kB
EMPTY = bz2.compress(b"")


def flipped(at):
    spoilt = bytearray(STREAM)
    spoilt[at] ^= 0x10
    return bytes(spoilt)


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("streams", ["s", "sss", "e", "ee", "es", "se", "sees"])
def test_every_block_of_every_stream_is_read_in_order(project, threads, streams):
    content = b"".join({"s": STREAM, "e": EMPTY}[each] for each in streams)
    project.write("data/a.bz2", content, raw=True)
    job = {"kind": "mapreduce", "map": "cat > seen"}
    project.run(LINES, job, threads=threads)
    assert (project.path / "seen").read_bytes() == TEXT * streams.count("s")


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    "content",
    [
        *(pytest.param(STREAM[:at], id=f"cut at {at}") for at in (4, 12, 100_000, -10, -4, -1)),
        *(pytest.param(flipped(at), id=f"bit in {at}") for at in (5, 11, 100_000, -30, -8, -3)),
        pytest.param(flipped(-3) + STREAM, id="the checksum of a first stream"),
        pytest.param(STREAM + flipped(5), id="the first block of a later stream"),
        pytest.param(STREAM + STREAM[:4], id="only the header of a later stream"),
        pytest.param(STREAM + b"x", id="one byte after"),
        pytest.param(STREAM + b"garbage" * 99, id="garbage after"),
        pytest.param(STREAM + b"garbage" + STREAM, id="garbage between"),
        pytest.param(EMPTY + b"garbage", id="garbage after an empty stream"),
    ],
)
def test_damage_is_refused(project, threads, content):
    project.write("data/a.bz2", content, raw=True)
    message = project.fails(LINES, {}, threads=threads)
    assert "data/a.bz2: corrupt" in message or "data/a.bz2: truncated" in message
