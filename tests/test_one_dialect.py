"""Drawn expressions over messy spellings give one answer in `derive`, `where` and `sql`."""

import os
import random
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

import duckdb
import pytest

ROWS, EXPRESSIONS = 25, 8
SEEDS = range(int(os.environ.get("DIALECT_SEEDS", 6)))
WIDE = Context(prec=80)


def drawn_rows(draw):
    def maybe(value):
        return None if draw.random() < 0.12 else value

    return [
        {
            "n": maybe(draw.choice([0, 9, 100, draw.randint(-3000, 3000)])),
            "m": maybe(draw.randint(0, 12)),
            "price": maybe(
                Decimal(draw.choice([0, 250, draw.randint(-(10**6), 10**6)])).scaleb(-2)
            ),
            "day": maybe(date(2024, 1, 1) + timedelta(draw.randrange(400))),
            "region": maybe(draw.choice(["north", "south", "Süd"])),
        }
        for _ in range(ROWS)
    ]


def spelt(value, comma, draw):
    """One of the ways in which people write a value."""
    if isinstance(value, str):
        return draw.choice(["{}", "{} ", "\u00a0{}"]).format(
            value.replace("ü", draw.choice(["ü", "u\u0308"]))
        )
    if value is None:
        return ""
    if isinstance(value, date):
        return value.strftime(draw.choice(["%Y-%m-%d", "%Y/%m/%d", "%d %b %Y"]))
    digits = format(abs(value), draw.choice(["", ","]))
    if "." in digits and draw.random() < 0.5:
        digits = digits.rstrip("0").rstrip(".")
    if comma:
        digits = digits.translate(str.maketrans(".,", ",."))
    return draw.choice(["-{}", "({})", "{}-"] if value < 0 else ["{}", " {} "]).format(digits)


def number(draw, depth):
    """SQL that DuckDB itself works out exactly."""
    if not depth:
        return draw.choice(["n", "m", "price", "3", "0.5", "month(day)", "length(region)"])
    a, b = number(draw, depth - 1), number(draw, draw.randrange(depth))
    forms = [
        f"({a} + {b})",
        f"({a} - {b})",
        f"({a} * {number(draw, 0)})",
        f"abs({a})",
        f"round({a}, 1)",
    ]
    forms += [f"coalesce({a}, {b})", f"greatest({a}, {b})", f"nullif({a}, 0)", f"floor({a} * 1.0)"]
    return draw.choice([*forms, f"case when {condition(draw, depth - 1)} then {a} else {b} end"])


def condition(draw, depth):
    if depth and draw.random() < 0.4:
        a, b = condition(draw, depth - 1), condition(draw, depth - 1)
        return draw.choice([f"({a} and {b})", f"({a} or {b})", f"not ({a})"])
    a, b = number(draw, depth), number(draw, 0)
    forms = [
        f"{a} {draw.choice(['<', '>=', '=', '<>'])} {b}",
        f"{a} between 0 and 100",
        f"{a} is null",
    ]
    forms += ["price = 2.5", "n in (9, 100)", "n > 9", "region = 'Süd'", "region like '%th'"]
    return draw.choice([*forms, "day >= '2024-07-01'", "day + 30 < date '2024-09-01'"])


def quotients(draw):
    """Yield SQL that is more exact here than in DuckDB, with its value for a row."""
    a, b, places = draw.choice(["n", "price"]), draw.choice(["m", "price"]), draw.randrange(4)
    constant, unit = draw.choice([8, 100, 1024]), Decimal(1).scaleb(-places)

    def rounded(row):
        if row[a] is None or not row[b]:
            return None
        return WIDE.divide(row[a], row[b]).quantize(unit, ROUND_HALF_UP)

    yield f"round({a} / {b}, {places})", rounded
    yield f"{a} / {constant}", lambda row: None if row[a] is None else WIDE.divide(row[a], constant)


def numbers_in(rows):
    return [[Decimal(cell) if cell else None for cell in row] for row in rows]


@pytest.mark.parametrize("seed", SEEDS)
def test_one_answer(project, seed):
    draw = random.Random(seed)
    rows, comma = drawn_rows(draw), seed % 2
    for part in (0, 1):
        lines = [
            ";".join([str(n), *(spelt(value, comma, draw) for value in row.values())]) + "\n"
            for n, row in enumerate(rows)
            if (n < 10) != part
        ]
        project.write(f"data/{part}.csv", "id;n;m;price;day;region\n" + "".join(lines))
    clean = duckdb.connect()
    clean.execute(
        "create table t (id int, n bigint, m bigint, price decimal(38, 2), day date, region text)"
    )
    clean.executemany(
        "insert into t values (?, ?, ?, ?, ?, ?)",
        [[n, *row.values()] for n, row in enumerate(rows)],
    )

    def duckdbs(sql):
        whole_days = sql.replace("day + 30", "day + 30::int")
        return [
            value
            for (value,) in clean.execute(f"select {whole_days} from t order by id").fetchall()
        ]

    values = {sql: duckdbs(sql) for sql in (number(draw, 2) for _ in range(EXPRESSIONS))}
    values |= {sql: list(map(exact, rows)) for sql, exact in quotients(draw)}
    conditions = [condition(draw, 2) for _ in range(EXPRESSIONS)]
    derive = {f"x{n}": sql for n, sql in enumerate(values)}
    items = ", ".join(f"{sql} as {name}" for name, sql in derive.items())
    truths = ", ".join(f"coalesce({sql}, false) as c{n}" for n, sql in enumerate(conditions))
    jobs = {
        "r": {"kind": "rows", "select": ["id", *rows[0]]},
        "derived": {"kind": "rows", "select": list(derive)},
        "queried": {"kind": "sql", "query": f"select {items} from r order by id"},
        "tested": {"kind": "sql", "query": f"select {truths} from r order by id"},
    } | {
        f"w{n}": {"kind": "rows", "select": ["id"], "where": sql}
        for n, sql in enumerate(conditions)
    }
    notation = {"decimal": ",", "thousands": "."} if comma else {"decimal": ".", "thousands": ","}
    project.run(notation | {"derive": derive}, jobs=jobs)

    for job in ("derived", "queried"):
        found = dict(
            zip(
                values, map(list, zip(*numbers_in(project.rows(job=job)), strict=True)), strict=True
            )
        )
        assert found == values, job
    for n, sql in enumerate(conditions):
        wanted = [id_ for id_, holds in enumerate(duckdbs(sql)) if holds]
        assert [int(id_) for (id_,) in project.rows(job=f"w{n}")] == wanted, sql
        tested = project.rows(job="tested")
        assert [id_ for id_, row in enumerate(tested) if row[n] == "true"] == wanted, sql
