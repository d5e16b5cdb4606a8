"""Cells of a megabyte and more."""

import random
import tracemalloc

from tallyflow.formats.notable_rows import NotableRows
from tallyflow.kernels.recycling import release_spares

LONG = "x" * 300_000


def rows(count):
    return "".join(f"{number},{LONG}{number},2\n" for number in range(count))


def test_the_rows_that_are_kept_for_judging_a_footer_stay_small(project, tiny_heads):
    project.write("data/a.csv", "id,body,n\n" + rows(8))
    project.run({}, {"sum": ["n"]})
    assert project.rows() == [["8", "16"]]
    assert sum(path.stat().st_size for path in project.partials()) < len(LONG)
    project.write("data/a.csv", "id,body,n\n" + rows(9))
    assert project.run().rows() == [["9", "18"]]
    project.write("data/a.csv", "id,body,n\n" + rows(9) + "Total,,18\n")
    assert "line 11 looks like a total" in project.fails()


def test_a_scan_lets_go_of_blocks_that_have_few_rows(project, tiny_heads, monkeypatch):
    monkeypatch.setattr("tallyflow.scan.file_scan.CHUNK", len(LONG))
    held, last, dataset = [], NotableRows.last, {"cache_columns": False}

    def measuring(notable):
        release_spares()  # which are few, and mostly untouched
        held.append(tracemalloc.get_traced_memory()[0])
        return last(notable)

    def held_after(count):
        project.write("data/a.csv", "id,body,n\n" + rows(count).replace(",2", f",{count}"))
        tracemalloc.start()
        try:
            project.run(dataset, {"max": ["n"]}, threads=1)
        finally:
            tracemalloc.stop()
        assert project.rows() == [[str(count)] * 2]
        return held[-1]

    monkeypatch.setattr(NotableRows, "last", measuring)
    held_after(20)  # which imports all that is needed
    assert held_after(80) < held_after(40) + 2 * len(LONG)


def test_long_keys_are_sorted_outside_the_database(project, monkeypatch):
    monkeypatch.setattr("tallyflow.scan.parquet_parts.ROW_GROUP_BYTES", 1 << 21)
    drawn = random.Random(1)
    keys = ["k" + drawn.randbytes(1_000_000).hex() for _ in range(55)]
    project.write("data/a.csv", "id,body\n" + "".join(f"1,{key}\n" for key in [*keys, keys[0]]))
    project.run({}, {"by": ["body"]}, memory_mb=330)
    expected = [f"{key},{1 + (key == keys[0])}" for key in sorted(keys)]
    is_right = project.text().splitlines() == ["body,rows", *expected]
    assert is_right  # pytest would spend minutes on the difference
