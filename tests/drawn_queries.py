"""Draws queries of the drawn tables, each with one right answer that DuckDB can give.

A query is drawn as a template. `@a` and `@a:x` are uses of a table, which can become subqueries.
`«ours¦theirs»` marks where DuckDB needs other words for the same meaning.
"""

import re
from dataclasses import dataclass

JOINS = ["join", "left join", "right join", "full join", "semi join", "anti join"]
CHOICE = re.compile("«([^«»¦]*)¦([^«»¦]*)»")
TABLE = re.compile(r"@(\w+)(?::(\w+))?")


def differing(ours, theirs):
    return f"«{ours}¦{theirs}»"


def _chosen(template, side):
    while CHOICE.search(template):
        template = CHOICE.sub(lambda match: match[side], template)
    return template


def _with_plain_tables(template):
    return TABLE.sub(lambda match: " ".join(filter(None, match.groups())), template)


@dataclass
class Query:
    """`refusal` is a pattern for the one message that may take the answer's place."""

    template: str
    ordered: bool = False
    refusal: str = ""
    must_be_refused: bool = False
    swapped_template: str = ""

    @property
    def plain(self):
        return _with_plain_tables(_chosen(self.template, 1))

    @property
    def wrapped(self):
        def subquery(match):
            return f"(select * from {match[1]}) {match[2] or match[1]}"

        return TABLE.sub(subquery, _chosen(self.template, 1))

    @property
    def swapped(self):
        return _with_plain_tables(_chosen(self.swapped_template, 1))

    @property
    def for_duckdb(self):
        return _with_plain_tables(_chosen(self.template, 2))


def fee(cells):
    """Return text that flows from `fee`, in a place where it is read as a number."""
    return differing(cells, f"replace({cells}, ',', '.')::decimal(18, 3)")


def due(cells):
    return differing(cells, f"({cells})::timestamptz")


def middle(call, x):
    """DuckDB cuts a median of DECIMALs to their places, so it gets DOUBLEs."""
    return call.format(differing(x, f"({x})::double"))


def quotient(x, y):
    return f"({x}) / " + differing(f"({y})", f"nullif({y}, 0)")


def rounded_quotient(x, y):
    return differing(f"round(({x}) / ({y}), 2)", f"rounded_quotient({x}, {y})")


class Queries:
    """Draws queries. A parameter `t` is what leads a column of `a`: nothing, or the likes of `x.`."""

    def __init__(self, draw, tables):
        self.draw, self.pick, self.tables = draw, draw.choice, tables

    def query(self):
        forms = [self.grouped] * 5 + [self.joined] * 3 + [self.combined, self.rows] * 2
        forms += [self.in_input_order, self.windowed, self.correlated, self.shadowed, self.starred]
        forms += [self.as_text, self.behind_guards, self.refusable, self.on_logs]
        query = self.pick(forms)()
        return query if isinstance(query, Query) else Query(query)

    # Expressions.

    def number(self, t=""):
        """Return an exact number."""
        amount = t + self.pick(["Amount", "amount", "AMOUNT", '"Amount"'])
        forms = [f"{t}n", amount, amount, amount, f"{t}n * {amount}", f"{amount} + {t}n"]
        forms += [f"coalesce({t}n, 0)", f"coalesce({amount}, {t}n)", f"abs({amount})"]
        forms += [f"case when {t}Kind = 'p' then {amount} else 1 end", f"{t}paid::int"]
        forms += [f"if({t}paid, {amount}, -{t}n)", f"greatest({amount}, {t}n)"]
        return self.pick([*forms, self.guarded_fee(t)])

    def guarded_fee(self, t=""):
        forms = [fee(f"nullif({t}fee, 'pending')") + " * 2"]
        forms += [f"case when {t}fee <> 'pending' then {fee(t + 'fee')} + 1 end"]
        as_number = "try_cast(" + differing(f"{t}fee", f"replace({t}fee, ',', '.')")
        return self.pick([*forms, f"{as_number} as decimal(18, 2))"])

    def ratio(self, t=""):
        x, y = self.number(t), self.pick([f"{t}n", f"{t}Amount", "3", "7"])
        forms = [quotient(x, y), rounded_quotient(x, y), f"({x}) / 100", f"({x}) / 1024 / 1024"]
        return self.pick(forms)

    def key(self, t=""):
        forms = ["{0}Kind", "{0}kind", "{0}KIND", "{0}n", "{0}paid", "{0}zip", "{0}day", "{0}n % 2"]
        forms += ["{0}Amount > 5", "month({0}day)", "left({0}Kind, 1)", "lower({0}Kind)"]
        forms += ["date_trunc('month', {0}day)::date", "left({0}zip, 2)", "not {0}paid"]
        forms += ["hour({0}seen)", "{0}seen::date", "date_trunc('day', {0}seen)", "'N' || {0}n"]
        forms += ["{0}day::varchar", "{0}fee = 'pending'", "{0}Kind = 'p'", "{0}Kind = 'P'"]
        forms += ["strftime({0}seen, '%d %H')", "({0}Kind).upper()", "{0}Amount"]
        return self.pick(forms).format(t)

    def condition(self, t=""):
        forms = ["{0}Kind = 'p'", "{0}kind = 'P'", "{0}Kind in ('q', 'St')", "{0}Kind <> 'st'"]
        forms += ["{0}Kind like 's%'", "{0}Kind ilike 's%'", "{0}Kind = 'none'", "{0}n > 1"]
        forms += ["{0}Amount <= 40.5", "{0}Amount is null", "{0}n is not null", "{0}n = '3'"]
        forms += ["{0}n = 3 or {0}amount < 9", "{0}n not between 1 and 3", "{0}n in (1, 2.0, 10)"]
        forms += ["{0}day >= '2024-02-01'", "coalesce({0}Kind, 'p') = 'p'", "month({0}day) = 3"]
        forms += ["{0}paid", "not {0}paid", "{0}paid = true", "{0}paid is not true", "{0}paid"]
        forms += ["{0}seen >= '2024-03-10'", "{0}seen < '2024-03-10 01:00:00-08:00'"]
        forms += ["hour({0}seen) < 12", "{0}seen::date = date '2024-03-01'", "{0}zip = '01234'"]
        forms += ["{0}zip like '0%'", "{0}fee <> 'pending'", "{0}fee is null"]
        forms += [f"{self.guarded_fee(t)} > 5.0001"]
        return "(" + self.pick(forms).format(t) + ")"

    def where(self, *tables):
        count = self.pick([0, 0, 1, 1, 2])
        conditions = [self.condition(self.pick(tables or [""])) for _ in range(count)]
        return " where " + " and ".join(conditions) if conditions else ""

    def aggregate(self, t=""):
        x, column = self.number(t), t + self.pick(["n", "Amount"])
        forms = ["count(*)", f"sum({x})", f"sum({column})", f"avg({x})", f"count({x})", f"min({x})"]
        forms += [f"max({t}day)", f"max({t}Kind)", f"min({t}seen)", f"max({t}zip)", f"max({x})"]
        forms += [f"count(distinct {self.key(t)})", f"sum(distinct {column})", f"avg({column})"]
        forms += [middle("median({})", x), middle("quantile_cont({}, 0.8)", column)]
        forms += [middle("mad({})", column), f"quantile_disc({x}, 0.3)", f"sum({self.ratio(t)})"]
        forms += [f"bool_or({self.condition(t)})", f"count_if({self.condition(t)})"]
        forms += [f"bool_and({t}paid)", f"var_pop({t}n)", f"bit_or({t}n)"]
        forms += [f"string_agg({t}Kind, '' order by {t}Kind)", f"arg_max({t}Kind, {t}id)"]
        forms += [f"string_agg(distinct {t}n, ' ' order by {t}n)"]
        whole = [f"({column}).sum()", f"{column}.max()", f"{t}Kind.min()", f"{t}n.avg()"]
        whole += [quotient(f"sum({x})", f"sum({t}n)"), f"max({x}) - min({x})"]
        whole += [rounded_quotient(f"sum({x})", "count(*)")]
        whole += [differing(f"round(avg({x}), 2)", f"rounded_quotient(sum({x}), count({x}))")]
        if self.draw.random() < 0.2:
            return self.pick(whole)
        if self.draw.random() < 0.2:
            return f"{self.pick(forms)} filter (where {self.condition(t)})"
        return self.pick(forms)

    def aggregates(self, t=""):
        if self.draw.random() < 0.08:
            call = self.pick(["count(*)", f"sum({t}n)"])
            return [f"{call} filter ({t}Kind = '{k}') as m{n}" for n, k in enumerate("pP")]
        return [f"{self.aggregate(t)} as m{n}" for n in range(self.draw.randint(1, 3))]

    # Queries.

    def grouped(self):
        t = self.pick(["", "a."])
        drawn_keys = [self.key(t) for _ in range(self.draw.randrange(3))]
        keys = list({key.lower(): key for key in drawn_keys}.values())
        items = [f"{key} as G{n}" for n, key in enumerate(keys)] + self.aggregates(t)
        listed, places = ", ".join(keys), range(len(keys))
        ways = ["all", "all", listed, f"rollup ({listed})", f"cube ({listed})"]
        ways += [", ".join(f"g{n}" for n in places), ", ".join(str(n + 1) for n in places)]
        ways.append(f"grouping sets ({', '.join(f'({key})' for key in keys)}, ())")
        way = self.pick(ways)
        if keys and way == listed and self.draw.random() < 0.5:
            items.append(f"sum(count(*)) over (order by {listed}) as running")
        if keys and way.startswith(("rollup", "cube")):
            items.append(f"grouping({keys[0]}) as level")
            if keys[0] in (f"{t}n", f"{t}day", f"{t}zip", f"{t}Kind"):
                items.append(f"coalesce({keys[0]}::varchar, 'Total') as label")
        havings = [
            "count(*) > 1",
            "m0 is not null",
            f"sum({t}Amount) > 50.0001",
            f"bool_or({t}paid)",
        ]
        having = f" having {self.pick(havings)}" if self.draw.random() < 0.35 else ""
        grouping = f" group by {way}" if keys else ""
        return f"select {', '.join(items)} from @a{self.where(t)}{grouping}{having}"

    def in_input_order(self):
        x = self.pick(["Kind", "n", "id", "day", "zip", "paid", "Amount"])
        calls = [f"{name}({x}" for name in ("first", "last", "any_value", "list")]
        calls += [f"string_agg({self.pick(['Kind', 'id', 'zip'])}, '-'"]
        calls += ["arg_max(id, n", "arg_min(id, day"]
        items = [
            f"{call}{differing('', ' order by rowid')}) as m{n}"
            for n, call in enumerate(self.draw.sample(calls, 2))
        ]
        # Only an aggregate of the dataset itself is promised that order, so there is no `@`.
        return f"select {self.key()} as g, {', '.join(items)} from a{self.where()} group by all"

    def joined(self):
        join = self.pick(JOINS)
        sees_right = join not in ("semi join", "anti join")
        if self.draw.random() < 0.4:
            ons = ["on x.id = y.id + 1", "using (kind)", "using (zip, paid)", "on x.n = y.id"]
            on = self.pick([*ons, f"on x.n = y.n and {self.condition('y.')}"])
            tables = ["x.", "y."] if sees_right else ["x."]
            items = [f"{self.key('x.')} as g", *self.aggregates(self.pick(tables))]
            source = f"@a:x {join} @a:y {on}"
            return f"select {', '.join(items)} from {source}{self.where(*tables)} group by all"
        ons = ["using (Kind)", "using (kind, n)", "using (zip)", "using (n)", "on a.n < b.n"]
        on = self.pick([*ons, "on a.Kind = b.Kind and w > 3", "on a.id = b.ref"])
        source = self.pick([f"@a {join} @b {on}"] * 5 + [f"@a natural {join} @b"])
        choices = ["id, Amount", "*", "'E' || id as who, a.zip"]
        if sees_right:
            choices += ["id, amount, w", "a.*, b.n as bn", "a.n, b.n, Amount * w as product"]
            choices += ["'E' || a.n as ours, 'E' || b.n as theirs", "coalesce(w, amount) as x"]
        if source.endswith("n)") or "natural" in source:
            choices += ["'N' || n as label, id"] * 2
        where = self.where("a.")
        if sees_right and self.draw.random() < 0.4:
            where += " and " if where else " where "
            where += self.pick(["w is null", "w > 2", "b.Kind = 'p'"])
        return f"select {self.pick(choices)} from {source}{where}"

    def windowed(self):
        values = [f"sum({self.number()})", "row_number()", "lag(Amount)", "count(n)", "max(seen)"]
        value = self.pick([*values, middle("median({})", "Amount"), "first_value(zip)"])
        window = f"over (partition by {self.key()} order by id)"
        inner = f"select *, {value} {window} as r from @a{self.where()}"
        latest = "qualify row_number() over (partition by kind order by seen desc, id) = 1"
        share = quotient("n", "sum(n) over ()")
        return self.pick(
            [
                f"select id, r from ({inner}){self.where()}",
                f"select id, r from ({inner}){self.where()}",
                f"from @a{self.where()} {latest}",
                f"select id, rank() over (order by Amount) as r, {share} as share from @a",
            ]
        )

    def correlated(self):
        negation = self.pick(["", "not"])
        return self.pick(
            [
                f"select id, (select {self.aggregate('y.')} from @a:y where y.kind = x.kind) as m from @a:x",
                "select id from @a where Amount > (select min(w) from @b where b.Kind = a.Kind)",
                f"select id from @a where {negation} exists (from @b where n = id % 5)",
                f"select Kind, count(*) c from @a where n {negation} in (select n from @b where w > 1) group by kind",
                f"select id from @a where zip {negation} in (select zip from @b where n > 0)",
                "select Kind, sum(Amount) s, (select count(*) from @b where b.Kind = a.Kind) c from @a group by Kind",
                "select Kind, sum(Amount) s from @a group by Kind having sum(Amount) > (select min(w) + 0.0001 from @b)",
                "select id, t.m from @a, (select max(w) m from @b where b.n = a.n and paid) t",
            ]
        )

    def combined(self):
        way = self.pick(["union", "union all", "union all", "intersect", "except", "except all"])
        left, right, outer = self.pick(
            [
                (f"select Kind, n from @a{self.where()}", "select Kind, n from @b", "{}"),
                ("select Kind, max(Amount) s from @a group by Kind", "select Kind, max(w) s from @b group by all", "{}"),
                (f"select n as x from @a{self.where()}", "select w as x from @b", "select sum(x) s, max(x) m from ({})"),
                (f"select Amount as x from @a{self.where()}", "select w as x from @b", "{}"),
                ("select Amount as x from @a", "select n as x from @b", f"select {middle('median({})', 'x')} m from ({{}})"),
                ("select n as x from @b", f"select {fee('fee')} + 0 as x from @a where fee <> 'pending'", "select sum(x) s from ({})"),
                ("select id as x from @a", "select ref as x from @b", "select 'E' || x as who from ({})"),
                ("select zip from @a", "select zip from @b", "select zip, count(*) c from ({}) group by zip"),
                ("select id, day::timestamptz as t from @a", "select id, seen as t from @a", "select id, hour(t) h from ({})"),
                (f"select {self.key()} as g from @a{self.where()}", "", "select distinct g from ({})"),
                ("select zip, n, Amount from @a", "", "pivot ({}) on zip using sum(Amount) group by n"),
            ]
        )  # fmt: skip
        if not right:
            return outer.format(left)
        swapped = "" if "except" in way else outer.format(f"{right} {way} {left}")
        return Query(outer.format(f"{left} {way} {right}"), swapped_template=swapped)

    def shadowed(self):
        return self.pick(
            [
                f"with a as (select * from @a{self.where()}) select Kind, {self.aggregate()} m from a group by Kind",
                "with b as (select Kind, sum(Amount) as w from @a group by Kind) select id, w from @a join b using (Kind)",
                f"with t as (from @a{self.where()}) select x.id, y.id from t x join t y on x.n = y.n + 1",
                "select Kind, sum(Amount) as amount from @a where amount > 3 group by Kind having sum(amount) > 5.0001",
                "select Kind, sum(Amount) as amount from @a group by Kind having amount > 50.0001",
                "select upper(kind) as kind, count(*) c from @a where kind = 'p' group by kind",
                "select n % 2 as n, count(*) c from @a group by n",
                "select n * 2 as twice, sum(twice) s from @a where twice > 2 group by twice",
                "select b.id, a.w from @a:b join @b:a on a.n = b.n where a.w > 1 and b.Amount > 1",
                "select count(*) c, sum(list_sum(list_transform([1, 2], lambda amount: amount * n))) s from @a",
                "select p, sum(r) s from @a:t(o, p, q, r) group by p",
                "select count(distinct Kind collate nocase) c from @a",
                "select zip, count(distinct Kind) c from @a group by all having zip like '0%'",
                "select n, count(distinct Kind) c from @a group by all having n::varchar like '1%'",
            ]
        )

    def starred(self):
        where = self.where()
        return self.pick(
            [
                f"select * exclude (amount, SEEN) from @a{where}",
                f"select * replace (n * 2 as n) from @a{where}",
                f"select * rename (Kind as Sort) from @a{where}",
                f"select 'x' || id as k, old from (select * rename (id as old, n as id) from @a{where})",
                f"select columns('^(id|n|zip)$'), 'x' || n as k from @a{where}",
                f"select max(columns(['n', 'day', 'Amount'])) from @a{where}",
                f"select Kind, count(columns(* exclude (Kind))) from @a{where} group by all",
                "select id from @a where columns('^(n|Amount)$') > 1",
                "select * from @a join (select Kind, max(Amount) as Amount from @a group by Kind) using (Kind, Amount)",
                "select * from @b, (select max(n) as most from @a)",
                "with j as (select x.*, y.Kind as other from @a:x left join @a:y on x.n = y.id) select 'E' || id as who, other from j",
                "select distinct * exclude (ref, w) from @b",
                "select b.*, a.id from @a join @b using (n)",
            ]
        )

    def rows(self):
        x = self.pick([self.number, self.ratio])()
        orders = ["", "", " order by Amount desc, id limit 4", " order by seen, id"]
        orders += [" order by zip nulls first, id desc", " order by Kind, id limit 5 offset 1"]
        items = self.pick([f"id, {x} as x, {self.key()} as g"] * 2 + ["id, Amount, Kind, seen"])
        orders += [" order by seen desc, id limit 2", " order by n nulls first, id limit 3"]
        return Query(f"select {items} from @a{self.where()}{self.pick(orders)}", ordered=True)

    def as_text(self):
        forms = ["'E' || id", "left(id, 1)", "concat(n, '/', zip)", "id like '1%'", "length(id)"]
        text = self.pick([*forms, "lpad(n, 3, '0')", "replace(day, '-', '')", "left(day, 7)"])
        text = re.sub(r"\b(id|n|day)\b", r"«\1¦\1::varchar»", text)
        if self.tables.a.storage != "parquet" and self.draw.random() < 0.6:  # it spells no cell
            amount, seen = (differing(name, f"written_{name}(id)") for name in ("Amount", "seen"))
            forms = [f"{amount} || ''", f"replace({amount}, '.', '')", f"{amount} like '%0'"]
            text = self.pick([*forms, f"left({seen}, 10)", f"right({seen}, 6)"])
        return self.pick(
            [
                f"select id, {text} as t, Amount * 2 as twice, hour(seen) as h from @a",
                f"select id, {text} as t, strftime(seen, '%d %H') as h from @a where Amount > 5",
                f"select {text} as t, sum(Amount) as s, sum(id) as ids from @a group by all",
                f"select t, count(*) as c from (select {text} as t from @a where n > 0) group by t",
            ]
        )

    def behind_guards(self):
        x, t, known = fee("fee"), due("due"), due("nullif(due, 'unknown')")
        tried = "try_cast(" + differing("fee", "replace(fee, ',', '.')") + " as decimal(18, 2))"
        return self.pick(
            [
                f"select {self.key()} as g, sum({x}) as s from @a where fee <> 'pending' group by all",
                f"select id, {x} * n as x from @a where fee not in ('pending', 'other')",
                f"select count(*) as c from @a where {tried} is not null and {x} > 5",
                f"select sum({x}) as s from (select fee from @a where fee <> 'pending')",
                f"with t as (from @a where fee not like 'p%') select avg({x}) as m from t",
                f"select id, {x} + w as x from @a join @b using (n) where fee <> 'pending'",
                f"select id, hour({t}) as h from @a where due <> 'unknown'",
                f"select date_trunc('day', {t}) as d, count(*) as c from @a where due <> 'unknown' group by all",
                f"select id, day({known}) as d from @a",
                "select fee, count(*) as c from @a group by fee",
            ]
        )

    def refusable(self):
        """Return one of the only queries that may be refused, each for a reason of its own."""
        # Text that resembles numbers has no order, where the two orders differ.
        known = fee("nullif(fee, 'pending')")
        in_a_case = fee("case when fee <> 'pending' then fee end")
        as_text = differing("", "::varchar")
        orderings = [
            f"select {fee('m')}::decimal(18, 2) as most from (select max({known}){as_text} as m from @a)",
            f"select Kind, {fee('m')}::decimal(18, 2) as least from (select Kind, min({in_a_case}){as_text} as m from @a group by Kind)",
            f"select id from @a where fee <> 'pending' order by {fee('fee')} desc, id limit 3",
            f"select id, rank() over (order by {known}) as r from @a",
            f"select {middle('median({})', fee('fee'))} as m from @a where fee <> 'pending'",
            f"select id from (select id, fee as f from @a where fee <> 'pending') order by {fee('f')}, id limit 2",
        ]
        # Text cannot be joined with numbers if a miss would match as a number.
        codes = f"select id, code from @a join (values (1234), (501)) t(code) on {differing('zip', 'zip::bigint')} = code"
        # A literal is read as the type that it is compared with, or refused.
        months = "select count(*) as c from @a where month(day) in ('03', '01')"
        day = differing("'15/01/2024'", "date '2024-01-15'")
        return self.pick(
            [
                *(Query(query, refusal="fee|pending") for query in orderings),
                Query(codes, refusal="01234|00501", must_be_refused=True),
                Query(months, refusal="03|01"),
                Query(f"select count(*) as c from @a where day <> {day}", refusal="15/01/2024"),
            ]
        )  # fmt: skip

    def on_logs(self):
        table, text, x = self.pick([("web", "path", "bytes"), ("wiki", "title", "hits")])
        keys = ["time::date", "hour(time)", "date_trunc('day', time)", text, f"lower({text})"]
        conditions = ["true", f"{x} > 50", "hour(time) % 2 = 0", "time >= '2024-03-10'"]
        if table == "web":
            keys += ["status", "status // 100", "client", "'S' || status"]
            conditions += ["status >= 400", "path = '/A'", "status in (200, 304)"]
        else:
            conditions += ["title = 'Ann'", "title ilike 'a%'"]
        measures = [f"sum({x})", f"median({x})", f"avg({x})", f"count(distinct {text})", "count(*)"]
        measures += ["max(time)", f"quantile_disc({x}, 0.9)", f"{x}.sum()", f"arg_max({text}, {x})"]
        first, second = self.draw.sample(measures, 2)
        key = self.pick(keys)
        grouping = self.pick(["all", f"rollup ({key})"])
        items = f"{key} as g, {first} as m0, {second} as m1"
        return f"select {items} from @{table} where {self.pick(conditions)} group by {grouping}"
