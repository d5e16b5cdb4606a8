"""What a diff lists and adds up, beside two dictionaries."""

import random
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest

from tallyflow.jobs.diff.hashes import hashes_not_occurring

SIDES = {"before": {"files": "old"}, "after": {"files": "new"}}
DIFF = {"kind": "diff", "old": "before", "new": "after", "key": ["id"]}


def run(project, old, new, **job):
    project.write("old/a.csv", old)
    project.write("new/a.csv", new)
    return project.run(datasets=SIDES, jobs={"j": DIFF | job})


def changes(project):
    return [row[:5] for row in project.rows()]


def test_each_change_with_its_places_and_the_split_of_each_sum(project):
    old = "id,region,amount,fax\n1,north,10.00,x\n2,south,20.00,y\n3,north,5.00,z\n"
    new = "Amount;ID;region;note\n1,5;4;east;a\n10,00;1;north;b\n21,25;2;west;c\n"
    run(project, old, new)
    assert project.text() == (
        "id,change,column,old,new,old_file,old_line,new_file,new_line\n"
        '2,changed,Amount,20.00,"21,25",old/a.csv,3,new/a.csv,4\n'
        "2,changed,region,south,west,old/a.csv,3,new/a.csv,4\n"
        "3,removed,,,,old/a.csv,4,,\n"
        "4,added,,,,,,new/a.csv,2\n"
    )
    assert project.summary()["diff"] == {
        "added": 1, "removed": 1, "changed": 1, "unchanged": 1,
        "columns_added": ["note"], "columns_removed": ["fax"],
        "sums": {"Amount": {"old": "35.00", "added": "1.50", "removed": "-5.00", "changed": "1.25", "new": "32.75"}},
    }  # fmt: skip
    assert project.rows("sums.csv") == [["Amount", "35.00", "1.50", "-5.00", "1.25", "32.75"]]
    page = (project.path / "results/report.html").read_text()
    assert page.index("How each sum has changed") < page.index("<h3>Table")
    assert "only the old side has it: fax" in project.said


@pytest.mark.parametrize(
    ("old", "new", "differing"),
    [
        (["1", "2"], ["1.0", "2.50"], ["2"]),
        (["1.50", "2"], ["1.5", "pending"], ["2"]),
        (["7", "2"], ["007", "2"], ["1"]),
        (["", "NA"], ["", "4"], ["2"]),
        (["0", "1" * 30], ["-1", "1" * 30], ["1"]),
        (["2024-01-05", "2024-01-06"], ["2024-01-05 00:00:00", "2024-01-06 10:00:00"], ["2"]),
        (["2024-01-05T10:00:00+01:00", "2024-01-05T10:00:00Z"], ["2024-01-05T09:00:00Z", "2024-01-05T10:00:00+01:00"], ["2"]),
        (["true", "false"], ["TRUE", "true"], ["2"]),
        (["9:30", "10:00"], ["09:30:00", "10:01"], ["2"]),
        (["a", "b"], ["a ", "B"], ["2"]),
    ],
)  # fmt: skip
def test_values_are_compared_by_type(project, old, new, differing):
    run(project, *(f"id,v\n1,{one}\n2,{two}\n" for one, two in (old, new)))
    assert [row[0] for row in project.rows()] == differing


def test_a_stray_cell_leaves_the_other_numbers_their_sum(project):
    run(project, "id,v\n1,1.50\n2,2.00\n", "id,v\n1,1.5\n2,pending\n3,4\n")
    assert project.rows("sums.csv") == [["v", "3.50", "4.00", "0.00", "-2.00", "5.50"]]


def test_keys_that_are_numbers_on_one_side_only_and_names_like_our_own(project):
    run(project, "new,old\n1,a\n2,b\n", "new,old\n1,a\nX2,b\n", key="new")
    assert project.text().startswith("key_new,change,")
    assert [row[:2] for row in project.rows()] == [["2", "removed"], ["X2", "added"]]


def test_a_side_without_rows_and_a_table_of_keys_alone(project):
    assert changes(run(project, "id\n", "id\n1\n")) == [["1", "added", "", "", ""]]
    assert changes(run(project, "id\n1\n", "id\n1\n", expect="empty")) == []


def test_a_repeated_key_is_refused_unless_the_dataset_settles_it(project):
    project.write("old/a.csv", "id,v\n1,a\n")
    project.write("new/a.csv", "id,v\n1,b\n1,a\n")
    message = project.fails(datasets=SIDES, jobs={"j": DIFF})
    assert "new/a.csv, line 3: id '1' is also in new/a.csv, line 2" in message
    keyed = SIDES | {"after": {"files": "new", "key": "id", "on_repeat": "last"}}
    assert project.run(datasets=keyed, jobs={"j": DIFF | {"key": []}}).rows() == []


def test_ignore_expect_and_the_tables_of_jobs(project):
    assert run(project, "id,v,at\n1,1,a\n", "id,v,at\n1,1,b\n", ignore="at").rows() == []
    assert "Did you mean 'at'" in project.fails(
        datasets=SIDES, jobs={"j": DIFF | {"ignore": "att"}}
    )
    assert "1 row, where none" in project.fails(
        datasets=SIDES, jobs={"j": DIFF | {"expect": "empty"}}
    )
    tallies = {f"of_{side}": {"dataset": side, "by": ["at"]} for side in SIDES}
    of_tables = {"kind": "diff", "old": "of_before", "new": "of_after", "key": "at"}
    project.run(datasets=SIDES, jobs=tallies | {"j": of_tables})
    assert [row[:2] for row in project.rows()] == [["a", "removed"], ["b", "added"]]


def test_nested_values_are_compared_as_values(project):
    project.write("old/a.jsonl", '{"id": 1, "tags": [1, 2]}\n{"id": 2, "tags": [3]}\n')
    project.write("new/a.jsonl", '{"tags":[1,2],"id":1}\n{"id": 2, "tags": [4]}\n')
    sides = {name: own | {"format": "jsonl"} for name, own in SIDES.items()}
    assert changes(project.run(datasets=sides, jobs={"j": DIFF})) == [["2", "changed", "tags", "[3]", "[4]"]]  # fmt: skip


def test_an_empty_string_is_a_change_only_where_both_sides_can_have_one(project):
    project.write("old/a.jsonl", '{"id": 1, "t": ""}\n{"id": 2, "t": "a"}\n')
    project.write("new/a.jsonl", '{"id": 1, "t": null}\n{"id": 2, "t": "a"}\n')
    project.write("a.csv", "id,t\n1,\n2,a\n")
    sides = {name: own | {"format": "jsonl"} for name, own in SIDES.items()}
    assert len(project.run(datasets=sides, jobs={"j": DIFF}).rows()) == 1
    assert not project.run(datasets=sides | {"after": {"files": "a.csv"}}, jobs={"j": DIFF}).rows()


def test_hashes_are_sorted_a_share_at_a_time_in_little_memory():
    values = [*range(200_000), *range(1, 200_000), 7, 200_001]
    database = duckdb.connect()
    database.register("t", pa.table({"h": pa.array(values, pa.uint64())}))
    assert set(hashes_not_occurring(2, database, "from t", len(values), 1)) == {0, 7, 200_001}
    assert len(set(hashes_not_occurring(1, database, "from t", len(values), 1))) == 199_999


@pytest.mark.parametrize("seed", range(4))
def test_drawn_deliveries_equal_two_dictionaries(project, seed, tiny_limits):
    draw = random.Random(seed)

    def row():
        return draw.choice(["a", "b", ""]), draw.choice(
            [None, Decimal(draw.randrange(-400, 400)) / 4]
        )

    old = {(draw.randrange(200), draw.choice("xy")): row() for _ in range(300)}
    new = {key: row() if draw.random() < 0.2 else old[key] for key in old if draw.random() < 0.9}
    new |= {(draw.randrange(200, 220), "x"): row() for _ in range(20)}
    for side, rows, places in (("old", old, 2), ("new", new, 4)):
        lines = [f"{i},{k},{t},{'' if v is None else f'{v:.{places}f}'}\n" for (i, k), (t, v) in rows.items()]  # fmt: skip
        draw.shuffle(lines)
        for number, own in enumerate((lines[:3], lines[3:200], lines[200:])):
            project.write(f"{side}/{number}.csv", "id,k,t,v\n" + "".join(own))
    project.run(datasets=SIDES, jobs={"j": DIFF | {"key": ["id", "k"]}})
    wanted = []
    for key in sorted(old.keys() | new.keys()):
        if key not in old or key not in new:
            wanted.append([str(key[0]), key[1], "added" if key in new else "removed", ""])
        else:
            cells = zip("tv", old[key], new[key], strict=True)
            wanted += ([str(key[0]), key[1], "changed", name] for name, a, b in cells if a != b)
    assert [row[:4] for row in project.rows()] == wanted
    for *key, _, _, _, _, path, line, _, _ in (row for row in project.rows() if row[6]):
        assert (project.path / path).read_text().split("\n")[int(line) - 1].split(",")[:2] == key
    sums = {name: Decimal(part) for name, part in project.summary()["diff"]["sums"]["v"].items()}
    assert sums["old"] == sum(v or 0 for _, v in old.values())
    assert sums["added"] == sum(v or 0 for key, (_, v) in new.items() if key not in old)
    assert sums["removed"] == -sum(v or 0 for key, (_, v) in old.items() if key not in new)
    assert sums["old"] + sums["added"] + sums["removed"] + sums["changed"] == sums["new"]


@pytest.mark.workflow
def test_the_command_and_its_saved_config(project):
    project.write("january/a.csv", "id,amount\n1,10.00\n2,3.00\n")
    project.write("resent/a.csv.gz", "id;amount\n1;10,00\n2;4,50\n")
    done = project.cli("diff", "january/", "resent/", "--key", "id", "--save", "saved.yaml")
    assert done.stdout.splitlines()[1] == '2,changed,amount,3.00,"4,50",january/a.csv,3,resent/a.csv.gz,3'  # fmt: skip
    assert "Rows: 0 added, 0 removed, 1 changed, 1 unchanged." in done.stderr
    assert "Sum of amount: from 13.00 to 14.50" in done.stderr
    project.cli("run", "saved.yaml")
    assert project.text(job="saved") == done.stdout
    assert "has no column 'di'" in project.cli("diff", "january", "resent", "--key", "di", status=1).text  # fmt: skip
