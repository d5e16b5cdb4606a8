"""Draws tables, and queries of them that DuckDB answers exactly and in one way."""

from datetime import date, timedelta
from decimal import Decimal

TYPES = {
    "a": {"id": "bigint", "k": "varchar", "n": "bigint", "v": "decimal(38, 3)", "day": "date"},
    "b": {"k": "varchar", "n": "bigint", "w": "decimal(38, 3)"},
}
JOINS = ["join", "left join", "right join", "full join", "semi join", "anti join"]


def drawn_rows(draw, table, ids, count):
    """Each file has its own decimal places."""
    places = draw.randrange(4)
    makers = {
        "id": lambda: next(ids),
        "k": lambda: draw.choice(["p", "q", "r", "st", None]),
        "n": lambda: draw.choice([None, *range(-1, 5), 10]),
        "v": lambda: draw.choice([None, *[Decimal(draw.randint(-900, 9000)).scaleb(-places)] * 6]),
        "day": lambda: draw.choice([None, *[date(2024, 1, 1) + timedelta(draw.randrange(90))] * 6]),
    }
    return [[makers[name.replace("w", "v")]() for name in TYPES[table]] for _ in range(count)]


class Queries:
    def __init__(self, draw):
        self.draw, self.pick = draw, draw.choice

    def query(self):
        forms = [self.grouped] * 4 + [self.joined] * 3
        forms += [self.windowed, self.correlated, self.combined, self.shadowed, self.rows]
        return self.pick(forms)()

    def number(self, t=""):
        forms = ["{0}n", "{0}v", "{0}v", "{0}n * {0}v", "{0}v + {0}n", "coalesce({0}n, 0)"]
        return self.pick([*forms, "case when {0}k = 'p' then {0}v else 1 end"]).format(t)

    def key(self, t=""):
        forms = ["{0}k", "{0}k", "{0}n", "{0}v > 5", "month({0}day)", "left({0}k, 1)", "{0}day"]
        return self.pick([*forms, "date_trunc('month', {0}day)::date", "{0}n % 2"]).format(t)

    def condition(self, t=""):
        forms = ["{0}k = 'p'", "{0}k in ('q', 'st')", "{0}k <> 'r'", "{0}k like 's%'", "{0}n > 1"]
        forms += ["{0}v <= 40.5", "{0}v is null", "{0}n is not null", "{0}n = 3 or {0}v < 9"]
        forms += ["{0}day >= '2024-02-01'", "{0}k = 'none'", "{0}n not between 1 and 3"]
        return "(" + self.pick([*forms, "coalesce({0}k, 'p') = 'p'"]).format(t) + ")"

    def where(self, *tables):
        conditions = [
            self.condition(self.pick(tables or [""])) for _ in range(self.draw.randrange(3))
        ]
        return " where " + " and ".join(conditions) if conditions else ""

    def aggregate(self, t=""):
        x = self.number(t)
        forms = ["count(*)", f"sum({x})", f"sum({t}v)", f"avg({x})", f"count({x})", f"min({x})"]
        forms += [
            f"max({t}day)",
            f"max({t}k)",
            f"count(distinct {self.key(t)})",
            f"sum(distinct {x})",
        ]
        forms += [f"median({t}n)", f"quantile_disc({x}, 0.3)", f"quantile_cont({t}n, 0.8)"]
        forms += [f"bool_or({self.condition(t)})", f"count_if({self.condition(t)})"]
        forms += [f"var_pop({t}n)", f"string_agg({t}k, '' order by {t}k)"]
        is_filtered = self.draw.random() < 0.2
        return self.pick(forms) + f" filter (where {self.condition(t)})" * is_filtered

    def aggregates(self, t=""):
        return [f"{self.aggregate(t)} as m{n}" for n in range(self.draw.randint(1, 3))]

    def grouped(self):
        t = self.pick(["", "a."])
        keys = list(dict.fromkeys(self.key(t) for _ in range(self.draw.randrange(3))))
        items = [f"{key} as g{n}" for n, key in enumerate(keys)] + self.aggregates(t)
        listed, places = ", ".join(keys), range(len(keys))
        ways = ["all", listed, f"rollup ({listed})", f"cube ({listed})"]
        ways += [", ".join(f"g{n}" for n in places), ", ".join(str(n + 1) for n in places)]
        ways.append(f"grouping sets ({', '.join(f'({key})' for key in keys)}, ())")
        way = self.pick(ways)
        if keys and way == listed and self.draw.random() < 0.5:
            items.append(f"sum(count(*)) over (order by {listed}) as running")
        having = self.pick(["", "", " having count(*) > 1", " having m0 is not null"])
        grouping = f" group by {way}" * bool(keys)
        return f"select {', '.join(items)} from a{self.where(t)}{grouping}{having}"

    def joined(self):
        join = self.pick(JOINS)
        sees_right = join not in ("semi join", "anti join")
        if self.draw.random() < 0.4:
            on = self.pick(
                ["on x.id = y.id + 1", "using (k)", f"on x.n = y.n and {self.condition('y.')}"]
            )
            tables = ["x.", "y."][: 1 + sees_right]
            items = ", ".join(self.aggregates(self.pick(tables)))
            return f"select x.k, {items} from a x {join} a y {on}{self.where(*tables)} group by all"
        on = self.pick(["using (k)", "using (k, n)", "on a.n < b.n", "on a.k = b.k and w > 3"])
        source = self.pick([f"a {join} b {on}"] * 5 + [f"a natural {join} b"])
        items = self.pick(["id, v, w", "*", "a.*, b.n as bn"] if sees_right else ["id, v", "*"])
        items = items if "using" in source or "natural" in source or items != "*" else "id"
        where = self.where("a.")
        if sees_right and self.draw.random() < 0.5:
            where += f" {'and' if where else 'where'} " + self.pick(
                ["w is null", "w > 2", "b.k = 'p'"]
            )
        return f"select {items} from {source}{where}"

    def windowed(self):
        window = f"over (partition by {self.key()} order by id)"
        value = self.pick([f"sum({self.number()})", "row_number()", "lag(v)", "count(n)"])
        inner = f"select *, {value} {window} as r from a{self.where()}"
        latest = (
            f"from a{self.where()} qualify row_number() over (partition by k order by id desc) = 1"
        )
        return self.pick([f"select id, r from ({inner}){self.where()}", latest])

    def correlated(self):
        return self.pick(
            [
                f"select id, (select {self.aggregate('y.')} from a y where y.k = x.k) as m from a x",
                "select id from a where v > (select min(w) from b where b.k = a.k)",
                f"select id from a where {self.pick(['', 'not'])} exists (from b where n = id % 5)",
                f"select k, count(*) c from a where n {self.pick(['in', 'not in'])} (select n from b where w > 1) group by k",
                "select k, sum(v) s, (select count(*) from b where b.k = a.k) c from a group by k",
                "select k, sum(v) s from a group by k having sum(v) > (select min(w) from b)",
                "select id, t.m from a, (select max(w) m from b where b.n = a.n and v > 2) t",
            ]
        )

    def combined(self):
        way = self.pick(["union", "union all", "except", "intersect", "except all"])
        return self.pick(
            [
                f"select k, n from a{self.where()} {way} select k, n from b",
                f"select k, sum(v) s from a group by k {way} select k, max(w) from b group by all",
                f"select distinct {self.key()} as g, k from a{self.where()}",
                "pivot (select k, n, v from a) on k using sum(v) group by n",
            ]
        )

    def shadowed(self):
        return self.pick(
            [
                f"with a as (select * from a{self.where()}) select k, {self.aggregate()} m from a group by k",
                "with b as (select k, sum(v) as w from a group by k) select id, w from a join b using (k)",
                "select k, sum(v) as v from a where v > 3 group by k having sum(v) > 5 order by v",
                "select k, sum(v) as v from a group by k having v > 50",
                "select upper(k) as k, count(*) c from a where k = 'p' group by k",
                "select n % 2 as n, count(*) c from a group by n",
                "select n * 2 as twice, sum(twice) s from a where twice > 2 group by twice",
                "select b.id, a.w from a b join b a on a.n = b.n where a.w > 1 and b.v > 1",
                "select count(*) c, sum(list_sum(list_transform([1, 2], lambda v: v * n))) s from a",
                "select p, sum(r) s from a t(o, p, q, r) group by p",
            ]
        )

    def rows(self):
        order = self.pick(["", " order by v desc, id limit 4"])
        return f"select id, {self.number()} as x, {self.key()} as g from a{self.where()}{order}"
