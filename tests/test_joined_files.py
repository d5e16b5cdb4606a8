"""A file that was made by joining others is not counted beside them."""

import pytest

WEB = {"format": "access_log"}


def visits(first, beyond):
    line = '::1 - - [01/Mar/2024:00:00:00 +0000] "GET /{} HTTP/1.1" 200 1\n'
    return "".join(map(line.format, range(first, beyond)))


def write(project, **files):
    for name, content in files.items():
        project.write(f"data/{name.replace('_', '.')}", content)


def counted(project, dataset=WEB):
    return int(project.run(dataset, {}).rows()[0][0]), project.summary()["skipped_duplicates"]


PARTS = {"log_2_gz": visits(0, 10), "log_1": visits(10, 20), "log": visits(20, 30)}


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        ("all", visits(0, 30)),
        ("x", visits(20, 30) + visits(10, 20) + visits(0, 10)),
        ("x", visits(10, 30).replace("\n", "\r\n")),
        ("x", visits(0, 24)),  # the live log has grown since
        ("x", visits(20, 24) + visits(10, 20)),
    ],
    ids=range(5),
)
def test_a_whole_beside_its_parts_is_left_out(project, name, whole):
    write(project, **PARTS, **{name: whole})
    rows, skipped = counted(project)
    assert rows == 30 and list(skipped) == [f"data/{name}"]
    assert counted(project) == (rows, skipped)


@pytest.mark.parametrize(
    ("name", "whole", "rows"), [("x", visits(0, 35), 35), ("all", visits(-5, 30), 35)], ids=range(2)
)
def test_a_whole_with_rows_of_its_own_is_counted_for_its_parts(project, name, whole, rows):
    write(project, **PARTS, **{name: whole})
    paths = ["data/log", "data/log.1", "data/log.2.gz"]
    assert counted(project) == (rows, dict.fromkeys(paths, f"data/{name}"))


def test_wholes_within_wholes(project):
    write(project, **PARTS, week=visits(0, 20), month=visits(0, 30))
    assert counted(project)[0] == 30


def test_a_whole_is_refused_if_neither_it_nor_a_part_can_be_left_out(project):
    write(project, **PARTS, all=visits(-5, 26))
    message = project.fails(WEB, {})
    assert "data/all has some of the rows of data/log," in message and "exclude" in message
    assert counted(project, WEB | {"exclude": ["all"]}) == (30, {})


@pytest.mark.parametrize("between", ["", "id,n\n"])
def test_joined_tables_are_named_and_the_cure_works(project, between):
    one, two = "1,10\n2,20\n", "3,30\n4,40\n"
    write(
        project, a_csv=f"id,n\n{one}", b_csv=f"id,n\n{two}", year_csv=f"id,n\n{one}{between}{two}"
    )
    assert "data/year.csv has the rows of data/a.csv, data/b.csv." in project.fails({}, {})
    for cure in ({"exclude": ["year.csv"]}, {"duplicates": "skip"}):
        assert project.run(cure, {"sum": ["n"]}).rows() == [["4", "100"]]
    assert project.run({"duplicates": "count"}, {"sum": ["n"]}).rows() == [["8", "200"]]


def test_a_few_rows_that_recur_by_chance_are_counted(project):
    write(project, all_csv="k,n\na,1\nb,2\nb,2\nc,3\nd,4\n", east_csv="k,n\nb,2\nc,3\n")
    assert project.run({}, {}).rows() == [["7"]]
