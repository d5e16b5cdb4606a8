"""Finds calls of each of DuckDB's functions on each type of column that it takes."""

import json
import re
from dataclasses import dataclass
from functools import cache
from itertools import islice, product

import duckdb
from answers import NUMBER_TYPES, Answer, duckdb_answer

ZONE = "Asia/Kolkata"
PROBES = 12  # the most calls in one query
# Each column's type and cells. A cell is spelt as DuckDB spells its value, so that a use as text
# has one meaning. No number is zero, where a quotient is NULL, or a tie, which a DOUBLE would miss.
COLUMNS = {
    "id": ("bigint", "1 2 3 4 5 6 7"),
    "g": ("varchar", "p p q q p q p"),
    "whole": ("bigint", "7 -3 120 null 7 2024 -45"),
    "small": ("bigint", "1 2 3 2 null 5 2"),
    "amount": ("decimal(18, 2)", "1.51 2.00 -7.26 null 120.10 2.00 33.33"),
    "part": ("decimal(18, 2)", "0.13 0.70 0.31 0.94 null 0.70 0.07"),
    "large": ("decimal(18, 2)", "1.13 2.70 3.31 11.94 null 2.70 5.07"),
    "measured": ("double", "1.375 -2.125 1000.0625 null 0.1 1.375 7.7"),
    "ratio": ("double", "0.375 0.125 0.9 0.1 null 0.375 0.77"),
    "scale": ("double", "1.375 2.125 3.9 11.1 null 1.375 5.77"),
    "day": ("date", "2024-02-29 2023-12-31 2024-01-01 null 1999-07-04 2024-02-29 2024-11-03"),
    "clock": ("timestamp", "2024-02-29_23:59:59 2023-12-31_00:00:00 2024-03-10_02:30:00.25 null 1999-07-04_12:00:01 2024-02-29_23:59:59 2024-11-03_01:30:00"),
    "instant": ("timestamptz", "2024-03-01_01:15:00+05:30 2024-01-01_00:00:00+05:30 2024-03-10_23:30:00.25+05:30 null 1999-07-04_12:00:01+05:30 2024-03-01_01:15:00+05:30 2024-11-03_04:30:00+05:30"),
    "paid": ("boolean", "true false true null false true true"),
    "name": ("varchar", "Ann ann Zoë_B null a/b.c Ann month"),
    "word": ("varchar", "abcd Abce beef null cafe abcd face"),
    "document": ("varchar", '{"a":1} {"a":[2,3],"b":"x"} {"b":null} null {"a":4} {"a":1} {"c":true}'),
    "counts": ("bigint[]", "[1,2,3] [4,2,2] [3,1,2] null [7,-1,5] [1,2,3] [2,1,1]"),
    "prices": ("decimal(18, 2)[]", "[1.51,2.02] [0.25,7.76] [3.13,1.12] null [9.99,-1.02] [1.51,2.02] [4.44,0.01]"),
    "tags": ("varchar[]", '["a","B"] ["b"] ["Ann","a","a"] null ["x","y"] ["a","B"] ["c"]'),
    # Only a few functions need these.
    "flags": ("boolean[]", "[true,false] [true] [false,false] null [true,true] [true,false] [false]"),
    "series": ("bigint[]", "[1,2,3,9] [4,2,2,7] [3,1,2,8] null [7,-1,5,1] [1,2,3,9] [2,1,1,6]"),
    "grid": ("bigint[][]", "[[1],[2,3]] [[4]] [[3,1],[2]] null [[7]] [[1],[2,3]] [[2,1]]"),
    "item": ("struct(a bigint, b varchar)", '{"a":1,"b":"x"} {"a":2,"b":"X"} {"a":3,"b":"y"} null {"a":4,"b":"z"} {"a":1,"b":"x"} {"a":5,"b":"y"}'),
    "entry": ("varchar", '{"a":"x"} {"a":"X"} {"a":"y"} null {"a":"z"} {"a":"x"} {"a":"w"}'),
    "phrase": ("varchar", "on_2024-02-29 on_2023-12-31 on_2024-01-01 null on_1999-07-04 on_2024-02-29 on_2024-11-03"),
    "bits": ("varchar", "01000001 01100001 01000010 null 01011010 01000001 01111010"),
    "size": ("varchar", "1_KiB 2_MB 3_bytes null 4_GiB 1_KiB 5_kB"),
}  # fmt: skip
DECIMALS = re.compile(r"\b(amount|part|large|prices)\b")
# For each type of column, those to try in turn, since a function may not take every value.
INTEGER, DECIMAL = ["whole", "small"], ["amount", "part", "large"]
DOUBLE, TEXT = ["measured", "ratio", "scale"], ["name", "word", "document"]
TIMES, LISTS = [["day"], ["clock"], ["instant"]], [["counts"], ["prices"], ["tags"]]
EVERY_TYPE = [INTEGER, DECIMAL, DOUBLE, *TIMES, ["paid"], TEXT, *LISTS]
TAKEN_BY = {
    "BIGINT": [INTEGER], "HUGEINT": [INTEGER], "INTEGER": [["whole::integer", "small::integer"]],
    "DECIMAL": [DECIMAL], "DOUBLE": [INTEGER, DECIMAL, DOUBLE], "BOOLEAN": [["paid"]],
    "DATE": TIMES[:1], "TIMESTAMP": TIMES[:2], "TIMESTAMP WITH TIME ZONE": TIMES[2:],
    "VARCHAR": [TEXT], "JSON": [["document"], ["item"]], "VARCHAR[]": LISTS[2:], "BIGINT[]": LISTS[:1],
    "DOUBLE[]": LISTS[:2], "ANY[]": LISTS, "T[]": LISTS, "ANY": EVERY_TYPE, "T": EVERY_TYPE,
}  # fmt: skip
# The columns for functions that take none of the values above, as their first argument.
SPECIAL_COLUMNS = {
    r"list_bool_(and|or)": "flags",
    r"list_kurtosis": "series",
    r"flatten": "grid",
    r"struct_(concat|extract|extract_at|keys|values|insert|update)|row_to_json": "item",
    r"from_json_strict|json_transform_strict": "entry",
    r"strptime": "phrase",
    r"bitstring|from_binary|unbin": "bits",
    r"parse_formatted_bytes": "size",
    r"array_(cosine_.*|cross_product|distance|.*(dot|inner)_product)": "counts::double[3]",
}
WORDS = ["'a'", "'month'", "'%Y-%m-%d %H'", "'$.a'", "'max'", "'America/Chicago'", "'DESC'"]
WORDS += [
    "'NULLS FIRST'",
    "'g'",
    "'wxyz'",
    "'both_slash'",
    "'on %Y-%m-%d'",
    """'{"a":"VARCHAR"}'""",
]
# What fills the other parameters. `{}` is the column under test.
FILLERS = {
    "BIGINT": ["small", "2"], "HUGEINT": ["small"], "INTEGER": ["1", "2", "16"], "UBIGINT": ["2"],
    "DECIMAL": ["part"], "DOUBLE": ["part", "0.25", "30"], "FLOAT": ["0.25"], "BOOLEAN": ["true"],
    "DATE": ["date '2024-01-15'"], "TIMESTAMP": ["timestamp '2024-01-15 10:00:00'"],
    "TIMESTAMP WITH TIME ZONE": ["timestamptz '2024-01-15 10:00:00+00'"], "TIME": ["time '10:30'"],
    "INTERVAL": ["interval 2 day"], "VARCHAR": WORDS, "JSON": ["""'{"a":1}'"""],
    "VARCHAR[]": ["['a', 'B']", "['$.a']", "['year', 'month']"], "BIGINT[]": ["[2, 1]"],
    "BOOLEAN[]": ["[true, false]"], "DOUBLE[]": ["[0.25, 0.5]", "{}"], "FLOAT[]": ["[0.25, 0.5]"],
    "ANY[]": ["{}", "counts"], "T[]": ["{}", "[{}]"], "LAMBDA": ["lambda x: x > {}[1]", "lambda x, y: greatest(x, y)"],
    "ANY": ["small", "id", "'a'", "{}", "{}[1]", "0.25", "interval 2 day"], "T": ["{}", "{}[1]"],
    "DOUBLE[ANY]": ["[1, 2, 4]::double[3]"], "DOUBLE[3]": ["[1, 2, 4]::double[3]"],
}  # fmt: skip
LEFT_OUT = [
    # About the database or the session.
    r"__.*|pg_.*|.*_pg_.*|has_.*_privilege|current_.*|inet_.*|.*_description|(session_)?user|version",
    r"get_block_size|format_type|json_(de)?serialize_.*|parse_duckdb_log_message|index_key|ago",
    # About a value's type or bytes, such as the width of a DECIMAL, which is ours to choose.
    r"typeof|get_type|make_type|can_cast_implicitly|alias|hash|create_sort_key|variant_.*",
    r"to_aggregate_state|combine(_aggr)?|finalize|constant_or_null|sum_no_overflow",
    # They give rows or nothing, and not values.
    r"assert_true|generate_subscripts|regexp_split_to_table|unpivot_list",
    # They take no argument, or only types that no column has.
    r"count_star|pi|now|today|get_current_.*|transaction_timestamp|txid_current|getvariable",
    r"(to_)?base64|decode|octet_length|bit_position|[gs]et_bit|.*_byte_comparable|normalized_interval",
    r"map|map_.*|element_at|switch|enum_.*|union_(extract|tag)|uuid_extract_.*",
    r"st_.*|vertex_extract|struct_(contains|has|indexof|position)|remap_struct",
    # One of some hundred collations stands for all.
    r"(icu_)?collate_(?!de$).*",
]
# DuckDB cuts these to the places of a DECIMAL, so only its answer on DOUBLEs is right.
CUT = re.compile(r'"((list_)?(median|mad)|quantile_cont)"')
# These get a list's cell as it is written, which DuckDB does not have.
JOINING_TEXT = {"||", "concat", "concat_ws", "string_agg", "group_concat", "listagg"}
UNORDERED = re.compile(r"(list|array)_(distinct|intersect)")


@dataclass
class Call:
    sql: str
    type_id: str
    values: list  # DuckDB's, for each row or group
    on_doubles: bool  # whether its numbers are also compared with those of DOUBLE columns
    is_cut: bool  # whether DuckDB's answer on DECIMALs lacks places, as its median does


def table_rows():
    def value(cell, column_type):
        is_string = column_type in ("varchar", "date", "timestamp", "timestamptz")
        return json.dumps(cell.replace("_", " ")) if is_string and cell != "null" else cell

    columns = [
        [f'"{name}":{value(cell, column_type)}' for cell in cells.split()]
        for name, (column_type, cells) in COLUMNS.items()
    ]
    return [",".join(row) for row in zip(*columns, strict=True)]


def write_datasets(project):
    """Write `t`, and `probed`, which has each of its rows once for each number `probe`."""
    rows = table_rows()
    for name, part in [("1.jsonl", rows[:3]), ("2.jsonl", rows[3:])]:
        project.write(f"t/{name}", "".join(f"{{{row}}}\n" for row in part))
        probed = (f'{{{row},"probe":{probe}}}\n' for row in part for probe in range(PROBES))
        project.write(f"probed/{name}", "".join(probed))
    types = dict.fromkeys(DOUBLE, "float") | {"document": "text", "entry": "text"}
    return {name: {"files": name, "format": "jsonl", "types": types} for name in ("t", "probed")}


@cache
def database(on_doubles=False):
    connection = duckdb.connect(config={"threads": 1})
    types = {name: column_type for name, (column_type, _) in COLUMNS.items()}
    shape = json.dumps(types).replace(
        "decimal(18, 2)", "double" if on_doubles else "decimal(18, 2)"
    )
    connection.execute(f"set timezone = '{ZONE}'")
    connection.execute(
        f"create table t as select unnest(from_json_strict(line, '{shape}')) from unnest(?) t(line)",
        [[f"{{{row}}}" for row in table_rows()]],
    )
    connection.execute(
        f"create table probed as from t, range({PROBES}) r(probe) order by id, probe"
    )
    return connection


@cache
def signatures():
    """Return the lists of parameter types of each function that the sweep covers."""
    listed = database().sql("""
        select distinct function_name, parameter_types, varargs from duckdb_functions()
        where function_type in ('scalar', 'aggregate', 'macro') and not coalesce(has_side_effects, false)
          and stability is distinct from 'VOLATILE'
        order by all""")
    functions = {}
    for name, types, varargs in listed.fetchall():
        if not re.fullmatch("|".join(LEFT_OUT), name):
            types = [parameter_type or "ANY" for parameter_type in types]
            more = [[*types, varargs], [*types, varargs, varargs]] if varargs else []
            functions.setdefault(name, []).extend([types, *more])
    return functions


def spelt(name, arguments):
    if name == "!__postfix":
        return f"({arguments[0]})!"
    if not re.fullmatch(r"\w+", name):
        if len(arguments) == 1:
            return f"({name} {arguments[0]})"
        return "(" + f" {name} ".join(arguments) + ")"
    if name == "bitstring_agg":  # without its bounds, it needs a table's statistics
        arguments = [arguments[0], "-50", "2100"]
    if name in ("struct_insert", "struct_update"):
        arguments = [arguments[0], *(f"f{n} := {value}" for n, value in enumerate(arguments[1:]))]
    if name in ("struct_pack", "union_value"):
        arguments = [f"f{n} := {argument}" for n, argument in enumerate(arguments)]
    call = f'"{name}"({", ".join(arguments)})'
    return f"list_sort({call})" if UNORDERED.fullmatch(name) else call


def _candidates(name, types, place, columns):
    for column in columns:
        fillers = [[f.replace("{}", column) for f in FILLERS.get(kind, [])] for kind in types]
        fillers[place] = [column]
        # The earliest fillers of all parameters come first.
        choices = sorted(product(*(list(enumerate(f)) for f in fillers)), key=_rank)
        for choice in islice(choices, 14):
            yield spelt(name, [argument for _, argument in choice])


def _rank(choice):
    return sum(position for position, _ in choice)


@cache
def is_aggregate(sql):
    try:
        database().sql(f"from t where ({sql}) is null")
    except duckdb.BinderException:
        return True
    return False


@cache
def _evaluated(sql):
    """Return the Call, or None if DuckDB fails or gives only NULL."""
    try:
        type_id = database().sql(f"select {sql} from t").types[0].id
        query = f"select {sql} as v from t" + (
            " group by g order by g" if is_aggregate(sql) else ""
        )
        answer = duckdb_answer(database(), query)
    except (duckdb.Error, OverflowError, ValueError):  # Python has only the years 1 to 9999
        return None
    values = [value for (value,) in answer.rows]
    if all(value is None for value in values):
        return None
    doubles = _numbers_on_doubles(query) if DECIMALS.search(sql) else None
    if sql.startswith('"approx_'):  # an estimate need not have more places than its column
        doubles = None
    if doubles and CUT.match(sql):
        return Call(sql, type_id, [value for (value,) in doubles.rows], True, True)
    return Call(sql, type_id, values, doubles is not None, False)


def _numbers_on_doubles(query) -> Answer | None:
    try:
        if str(database(True).sql(query).types[0]).lower().removesuffix("[]") in NUMBER_TYPES:
            return duckdb_answer(database(True), query)
    except duckdb.BinderException:  # it takes only DECIMALs
        pass
    return None


def calls_of(name):
    """Return a call for each type of column that the function takes, in each of its parameters."""
    calls = {}
    special = [[column] for names, column in SPECIAL_COLUMNS.items() if re.fullmatch(names, name)]
    for types in signatures()[name]:
        for place, parameter_type in enumerate(types):
            for columns in special if special and place == 0 else TAKEN_BY.get(parameter_type, []):
                if name in JOINING_TEXT and columns in LISTS:
                    continue
                key = len(types), place, columns[0].removesuffix("::integer")
                if len(types) <= 2 and types[1 - place :][:1] == ["INTERVAL"]:
                    key += ("INTERVAL",)
                if key not in calls:
                    candidates = map(_evaluated, _candidates(name, types, place, columns))
                    if call := next(filter(None, candidates), None):
                        calls[key] = call
    return list({call.sql: call for call in calls.values()}.values())
