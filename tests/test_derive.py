import random
from decimal import Decimal
from fractions import Fraction

import pytest

A, B = "cast(a as int)", "cast(b as int)"


def derived(project, sql, a, b):
    project.write("data/a.csv", f"a,b\n{a},{b}\n")
    return {"derive": {"x": sql}}, {"kind": "rows", "select": ["x"]}


@pytest.mark.parametrize(
    ("sql", "a", "b", "value"),
    [
        (f"{A} * {B}", 50000, 50000, "2500000000"),
        (f"{A} + {B}", 2**31 - 1, 1, "2147483648"),
        (f"-{A}", -(2**31), 0, "2147483648"),
        (f"abs({A})", -(2**31), 0, "2147483648"),
        (f"power({A}, 3)", 50000, 0, "125000000000000"),
        ("a::decimal(38, 0) * b::bigint", 4 * 10**9, 4 * 10**9, "16000000000000000000"),
        ("try_cast(a as int)", 3 * 10**9, 0, "3000000000"),
        ("a::bigint / 100", 9007199254740993, 0, "90071992547409.93"),
        (f"{A} / 1024.0", 1, 0, "0.0009765625"),
        (f"{A} / 1e3", 7, 0, "0.007"),
        (f"round({A} / {B}, 2)", 2, 3, "0.67"),
        (f"round({A} / {B}, 2)", 49999999, 10**9 * 2, "0.02"),
        (f"round({A} / nullif({B}, 0), 2)", 2, 0, ""),
        (f"case when {B} <> 0 then round({A} / {B}, 2) end", 2, 0, ""),
        (f"floor({A} / {B})", -7, 3, "-3"),
        (f"cast({A} / {B} as int)", 7, 3, "2"),
        (f"{A} % 10 + {A} // 10", 47, 0, "11"),
        ("a || '+' || b", 5, 10, "5+10"),
        ("substr(a, length(a) - 1, 1 + 1)", "abcd", 0, "cd"),
        ("a > '2024-01-01'", "2024-02-01", 0, "true"),
        ("greatest(a, b)", "2024-02-01", "2023-12-01", "2024-02-01"),
        ("a::double > 10", 5, 0, "false"),
        ("sqrt(a::double) * 2", 9, 0, "6.0"),
        ("a + b", 5, 10, "15"),
        ("a > '10'", 5, 0, "false"),
        ("a between '1' and '10'", 5, 0, "true"),
        ("a = 5.0", 5, 0, "true"),
        ("greatest(a, b)", 5, 10, "10"),
        ("a / 4 / 3", 3, 0, "0.25"),
        ("a / b", 1, 0, ""),
        ("a % b", 1, 0, ""),
        ("round(a / b, 2)", 2.01, 2, "1.01"),
        ("round(a / b, 2)", -1, 8, "-0.13"),
        ("cast(a as decimal(9, 2))", 0.125, 0, "0.13"),
        ("cast(a as bigint)", 2.5, 0, "3"),
        (
            "strptime(a, '%F %T') at time zone 'Asia/Tokyo'",
            "2024-01-01 09:00:00",
            0,
            "2024-01-01 00:00:00+00",
        ),
        ("extract(year from strptime(a, '%F')) + 1", "2024-02-01", 0, "2025"),
    ],
)
def test_arithmetic_is_exact(project, sql, a, b, value):
    assert project.run(*derived(project, sql, a, b)).rows() == [[value]]


@pytest.mark.parametrize(
    ("sql", "a", "b", "message"),
    [
        ("a::bigint * b::bigint", 4 * 10**9, 4 * 10**9, "overflow"),
        ("a::hugeint * b::hugeint", 10**20, 10**20, "overflow"),
        ("a::decimal(38, 0) * b::decimal(38, 0)", 10**20, 10**20, "overflow"),
        (f"power({A}, 8)", 10**6, 0, "overflow"),
        ("a + b", 5, "ten", "b 'ten' is not a number"),
        ("cast(a as int)", "0x10", 0, "a '0x10' is not a number"),
        ("a * 2", "1.234.5", 0, "is not a number"),
    ],
)
def test_what_cannot_be_exact_is_refused(project, sql, a, b, message):
    assert message in project.fails(*derived(project, sql, a, b))


def test_sums_match_fractions(project):
    draw = random.Random(6)
    rows = [(draw.randint(-(10**9), 10**9), draw.randint(1, 10**9)) for _ in range(500)]
    project.write("data/a.csv", "a,b\n" + "".join(f"{a},{b}\n" for a, b in rows))
    derive = {"x": f"{A} / 100", "y": f"({A} * {B} - {B}) / 8 + x", "z": f"round({A} / {B}, 4)"}
    (found,) = project.run({"derive": derive}, {"sum": ["x", "y", "z"]}).rows()
    assert [Fraction(Decimal(each)) for each in found[1:]] == [
        sum(Fraction(a, 100) for a, _ in rows),
        sum(Fraction(a * b - b, 8) + Fraction(a, 100) for a, b in rows),
        sum(round(Fraction(a, b), 4) for a, b in rows),
    ]
