"""A total's word in an ordinary cell marks no total."""

import random

import pytest

REASONS = ["my age", "", "it felt right today", "lucky", "", "no one else will take it", "a prime"]


def world_bank(rng, rows, series):
    """Return a download in the portal's layout, and the sum of its column 2020."""
    lines = [["Data Source", "World Development Indicators"], [], ["Last Updated Date", "2024-06-28"], []]  # fmt: skip
    lines.append(["Country Name", "Country Code", "Indicator Name", "Indicator Code", *range(1990, 2025)])  # fmt: skip
    total = 0
    for n in range(rows):
        code = "".join(rng.choices("ABCDEFGHIJKLM", k=3))
        values = [rng.randrange(10**4, 10**8) if n % 9 != 4 else "" for _ in range(1990, 2024)]
        country = code.title() + rng.choice(["ia", "land", "ia, Rep.", " and the Outer Islands"])
        lines.append([country, code, series[n % len(series)], "SP.POP.TOTL", *values, ""])
        total += values[30] or 0
    return "\ufeff" + "".join("".join(f'"{c}",' for c in line) + "\r\n" for line in lines), total


@pytest.mark.parametrize("rows", [1, 2, 5, 266])
@pytest.mark.parametrize(
    "series",
    [["Population, total"], ["Total reserves (includes gold, current US$)", "Labor force, total"]],
)
def test_a_world_bank_download(project, rows, series):
    text, total = world_bank(random.Random(rows), rows, series)
    project.write("data/API_SP.POP.TOTL.csv", text)
    project.run(jobs={"j": {"sum": ["2020"]}, "count": {}})
    assert project.rows() == [[str(rows), str(total)]]
    assert project.rows(job="count") == [[str(rows)]]


@pytest.mark.parametrize("label", ["Total", "Total population", "Insgesamt"])
def test_a_label_that_most_rows_share_marks_nothing(project, label):
    text = "sex,year,n\n" + "".join(f"{label},{2000 + n},{50 + 7 * n}\n" for n in range(6))
    project.write("data/a.csv", text)
    project.write("data/b.csv", f"sex,n\n{label},5\n{label},70\n{label},9\n{label},31\n")
    assert project.run({}, {}).rows() == [["10"]]


@pytest.mark.parametrize(
    "text",
    [
        'country,series,n\nAland,"Area, total",5\nElbonia,"Area, total",7\nPeru,"Area, total",9\nTotal,,99\n',
        "region,n\nnorth Total,5\nsouth Total,7\neast Total,9\nGrand Total,99\n",
        "what,n\nrent for the shop,5\npaid to the baker,7\nstamps,9\nTotal expenses,99\n",
        "what,n\nrent for the shop,5\npaid to the baker,7\nstamps,9\nTotal for May,99\n",
        "n,what\n7,rent for the shop\n5,paid to the baker\n9,stamps\n21,Sum of all that we paid\n",
    ],
)
def test_a_total_among_labels_or_free_text_is_still_refused(project, text):
    project.write("data/a.csv", text)
    assert "line 5 looks like a total" in project.fails({}, {})
    assert project.run({"skip_footer": 1}, {}).rows() == [["3"]]


def test_free_text_that_adds_up_is_a_subtotal_only_beyond_chance(project):
    text = "n,why\n{},my age\n{},\n{},Sum of the digits of my number\n9,lucky\n4,a prime\n"
    project.write("data/a.csv", text.format(14, 7, 21))
    assert project.run({}, {}).rows() == [["5"]]
    project.write("data/a.csv", text.format(1400, 731, 2131))
    assert "line 4 looks like a total" in project.fails()


@pytest.mark.parametrize("place", [0, 3, 7])
@pytest.mark.parametrize(
    ("form", "reason"),
    [
        ("{pick},{why}", "Sum of the digits of my phone number"),
        ("{pick},{why}", "sum of digits"),
        ("{pick},{why}", "total guess"),
        ("{why},{pick}", "Total of my children's ages"),
    ],
)
def test_free_text_may_start_as_a_label_does(project, place, form, reason):
    reasons = [*REASONS[:place], reason, *REASONS[place:]]
    rows = [form.format(pick=(n * 7 + 3) % 23, why=why) for n, why in enumerate(reasons)]
    project.write("data/a.csv", "\n".join([form.format(pick="pick", why="why"), *rows, ""]))
    assert project.run({}, {}).rows() == [["8"]]
