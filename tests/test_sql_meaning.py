"""A query means what it says: small files, each with its right table."""

import hashlib
from dataclasses import dataclass, field
from itertools import pairwise

import pyarrow as pa
import pytest

import tallyflow

HEAD = "id,region,amount\n"
BODY = "1,north,10\n2,south,20\n3,north,5\n"
STAFF = "id,boss,name\n1,,ann\n2,1,bob\n3,2,cy\n"
STRAY = "id,region,amount\n1,north,9\n2,north,100\n3,south,pending\n"
PAID = "id,paid,amount\n1,true,10\n2,false,20\n3,true,5\n4,,1\n"
CASED = "k,n\na,1\nA,2\nA,4\n"
PRICES = "k,p\na,1.5\na,2\nb,0.1\nb,0.2\n"
DAYS = "day,n\n2024-03-01,5\n2024-11-02,7\n"
PLACES = "k,x,y\na,1,1.25\nb,2,2.25\nc,0,pending\n"
LATE = "t,n\n2024-01-01T23:00:00-06:00,1\nunknown,2\n"
OOPS = "v,n\n7,1\noops,1\n3,1\n"
OWNERS = "Owner,Budget\nann,5\n"
RENAMED = {"data/a.csv": "shop,amount\nx,10\n", "data/b.csv": "shop,amt\ny,20\n"}
CODES = "code,parent\n01,12\n02,1\n12,2\n"
QUARTERS = "shop,q1,q2\na,1,2\n"
PARENTS = "id,parent\n1,\n2,1.0\n3,2.0\n4,pending\n"
MARCH = "day,n\n2024-03-21,5\n2024-03-22,7\n"
ZIPS = "zip,n\n90210,1\n10001,7\n90210,2\n90210,3\n"
NAMES = {"data/a.csv": "name,n\nAnn,1\nBob,2\n", "data/b.csv": "name,n\nann,4\n"}
HOURS = {
    "data/pageviews-20240408-020000": "".join(f"en T{n} {n} 0\n" for n in range(1, 6)),
    "data/pageviews-20240408-030000": "en T1 100 0\n",
}
TOTAL = {"kind": "tally", "sum": ["amount"]}
VIEWS = {"format": "pageviews"}
MD5_OF_B = int.from_bytes(hashlib.md5(b"b").digest(), "little")
ALIASED = {"refusal": "b.csv", "cure": {"aliases": {"amount": ["amt"]}}}
PENDING = {"refusal": "pending", "cure": {"missing": ["pending"]}}


@dataclass
class Case:
    """`table` is the right result. With `refusal`, a failure that holds this text is right too,
    and `cure` holds the dataset keys that must then give the table."""

    name: str
    files: str | dict[str, str]  # by path; a bare value is data/a.csv
    job: dict
    table: str | None
    dataset: dict = field(default_factory=dict)
    refusal: str = ""
    cure: dict = field(default_factory=dict)


def sql(query, **settings):
    return {"kind": "sql", "query": query, **settings}


def wide(count):
    return ",".join(f"c{n}" for n in range(count)) + "\n" + ",".join(["1"] * count) + "\n"


def nested(call, innermost, depth):
    for _ in range(depth):
        innermost = call.format(innermost)
    return innermost


CASES = [
    # A boolean is a condition.
    Case("bare-boolean", "id,paid\n1,true\n2,false\n3,true\n", sql("select count(*) as n from d where paid"), "n\n2\n"),
    Case("negated-boolean", PAID, sql("select sum(amount) as total from d where not paid"), "total\n20\n"),
    Case("boolean-beside-a-condition", PAID, sql("select id from d where paid and amount > 6"), "id\n1\n"),
    Case("boolean-in-a-tally", PAID, {**TOTAL, "where": "paid"}, "rows,amount\n2,15\n"),
    Case("boolean-in-a-dataset", PAID, sql("select count(*) as n from d"), "n\n2\n", {"where": "paid"}),
    # A large operand of an exact quotient stands once, also in HAVING.
    Case("large-quotient-in-having", "k,a\nx,1\nx,2\n", sql("select k from (select * from d limit 9) group by k having round(sum(a * a + a * 2 + a * 3 + a * 4 + a * 5 + a * 6 + a * 7) / sum(a), 1) = 28.7"), "k\nx\n"),
    Case("large-quotient-by-alias-in-having", "a\n1\n2\n", sql("select round(sum(a * a + a * 2 + a * 3 + a * 4 + a * 5 + a * 6 + a * 7) / sum(a), 1) as m from (select * from d limit 9) having m > 0"), "m\n28.7\n"),
    Case("large-floor-in-having", "a\n1\n2\n", sql("select count(*) as n from (select * from d limit 9) having floor(sum(a * a + a * 2 + a * 3 + a * 4 + a * 5 + a * 6 + a * 7) / sum(a)) = 28"), "n\n2\n"),
    # Ranks are found in groups whose key reads text as a value.
    Case("median-by-month-of-text", "day,n\n2024-01-05,1\n2024-01-09,2\n2024-02-01,7\n", sql("select month(day) as m, median(n) as mid from d group by all"), "m,mid\n1,1.5\n2,7.0\n", {"types": {"day": "text"}}),
    Case("quantile-by-cast-of-text", "k,n\n01,1\n1,2\n02,7\n", sql("select d.k + 1 as next, quantile_disc(n, 0.9) as high from d group by all"), "next,high\n2,2\n3,7\n"),
    Case("quantile-by-time-of-no-rows", "seen,n\n", sql("select date_trunc('day', time) as day, quantile_disc(n, 0.5) as mid from d group by all"), "day,mid\n", {"time": "seen"}),
    # Literals keep their letter case.
    Case("literals-differ-in-case", "k,n\na,1\nA,1\nA,1\nA,1\n", sql("select count(*) filter (k = 'a') as small, count(*) filter (k = 'A') as large from d"), "small,large\n1,3\n"),
    Case("cases-differ-in-case", CASED, sql("select sum(case when k = 'a' then n end) as small, sum(case when k = 'A' then n end) as large from d"), "small,large\n1,6\n"),
    Case("keys-differ-in-case", CASED, sql("select k = 'a' as small, k = 'A' as large, count(*) as n from d group by all"), "small,large,n\nfalse,true,2\ntrue,false,1\n"),
    Case("patterns-differ-in-case", DAYS, sql("select max(strftime(day, '%y')) as short, max(strftime(day, '%Y')) as long from d"), "short,long\n24,2024\n"),
    # The middle of two numbers has the places that it needs.
    Case("median-is-cut", "k,p\na,1.5\nb,2\n", sql("select median(p) = 1.75 as same from d"), "same\ntrue\n"),
    Case("quantile-is-cut", PRICES, sql("select quantile_cont(p, 0.25) = 1.625 as same from d where k = 'a'"), "same\ntrue\n"),
    Case("mad-is-cut", PRICES, sql("select mad(p) = 0.25 as same from d where k = 'a'"), "same\ntrue\n"),
    Case("median-in-a-window", PRICES, sql("select distinct median(p) over (partition by k) in (1.75, 0.15) as same from d"), "same\ntrue\n"),
    Case("median-of-a-subquery", PRICES, sql("select median(x) * 3 = 0.45 as same from (select p as x from d where k = 'b')"), "same\ntrue\n"),
    # A dot call has its argument.
    Case("dot-call-counts-rows", HEAD + BODY, sql("select amount.sum() as total from d"), "total\n35\n"),
    Case("dot-call-for-each-group", HEAD + BODY, sql("select region, amount.max() as most from d group by region"), "region,most\nnorth,10\nsouth,20\n"),
    Case("dot-call-on-a-tables-column", HEAD + BODY, sql("select d.amount.min() as least from d"), "least\n5\n"),
    Case("dot-calls-in-a-chain", HEAD + BODY, sql("select region.upper().min() as first from d where amount.abs() > 5"), "first\nNORTH\n"),
    # A key that spans files sees all of their values.
    Case("median-of-hourly-medians", HOURS, sql("select time::date as day, median(hits) = 3.5 as same from d group by 1"), "day,same\n2024-04-08,true\n", VIEWS),
    Case("quantile-of-hourly-quantiles", HOURS, sql("select time::date as day, quantile_disc(hits, 0.5) as middle from d group by 1"), "day,middle\n2024-04-08,3\n", VIEWS),
    Case("mad-of-hourly-mads", HOURS, sql("select month(time) as month, mad(hits) = 1.5 as same from d group by 1"), "month,same\n4,true\n", VIEWS),
    Case("distinct-of-hourly-values", HOURS, sql("select year(time) as year, count(distinct title) as titles, sum(distinct hits) as hits from d group by 1"), "year,titles,hits\n2024,5,115\n", VIEWS),
    # A union has the places of all its branches.
    Case("union-rounds", PLACES, sql("select sum(v) = 6.5 as same from (select x as v from d union all select y from d where y <> 'pending')"), "same\ntrue\n", {}, "pending", {"types": {"y": "number"}, "max_rejects": 1}),
    Case("union-rounds-its-first-branch", PLACES, sql("select sum(v) = 6.5 as same from (select y as v from d where y <> 'pending' union all select x from d)"), "same\ntrue\n", **PENDING),
    Case("union-by-name-rounds", PLACES, sql("select sum(v * 2) = 13 as same from (select k, x as v from d union all by name select y as v, k from d where k <> 'c')"), "same\ntrue\n", **PENDING),
    Case("union-of-texts-rounds", "x,y\n1,1.25\n2,2.25\npending,pending\n0,0\n", sql("select sum(v) = 6.5 as same from (select x as v from d union all select y from d) where v <> 'pending'"), "same\ntrue\n", **PENDING),
    # Text is read as times in the job's zone.
    Case("zone-is-lost", LATE, sql("select hour(t) as h from d where t <> 'unknown'", timezone="America/Chicago"), "h\n23\n"),
    Case("zone-is-lost-in-a-day", LATE, sql("select day(t) as day from d where t <> 'unknown'", timezone="America/Chicago"), "day\n1\n"),
    Case("zone-is-lost-in-a-key", LATE, sql("select minute(t) as m, sum(n) as n from d where t <> 'unknown' group by all", timezone="Asia/Kolkata"), "m,n\n30,1\n"),
    Case("zone-is-lost-in-a-subquery", LATE, sql("select hour(u) as h from (select t as u from d where n = 1)", timezone="Europe/Berlin"), "h\n6\n"),
    # A use as text gets the cell as it is written.
    Case("guard-text-as-written", "amount;t\n1.200,50;2024-03-01T23:30:00-08:00\n", sql("select replace(amount, '.', '') as a, left(t, 10) as day, amount * 2 = 2401 as same from d"), 'a,day,same\n"1200,50",2024-03-01,true\n'),
    Case("places-as-written", "v,n\n3.1,1\n3.10,2\n", sql("select 'v' || v as label, v * 10 = 31 as same from d"), "label,same\nv3.1,true\nv3.10,true\n"),
    Case("thousands-as-written", 'amount,n\n"1,234.50",1\n7.25,2\n', sql("select sum(amount) = 1234.5 as same from d where amount like '%,%'"), "same\ntrue\n"),
    Case("offset-as-written", "t,n\n2024-03-01T23:30:00-08:00,1\n", sql("select 'UTC' || right(t, 6) as zone, hour(t) as h from (select * from d)", timezone="Europe/Berlin"), "zone,h\nUTC-08:00,8\n"),
    # A cell that a condition has removed is no reject.
    Case("try-cast-is-ignored", OOPS, sql("select count(*) as n from d where try_cast(v as integer) is not null and v > 5"), "n\n1\n"),
    Case("pattern-guards-a-comparison", OOPS, sql("select count(*) as n from d where regexp_full_match(v, '[0-9]+') and v > 5"), "n\n1\n"),
    Case("try-cast-guards-a-sum", OOPS, sql("select sum(v) as total from (select * from d where try_cast(v as integer) is not null)"), "total\n10\n"),
    Case("try-cast-guards-a-case", OOPS, sql("select sum(case when try_cast(v as integer) is not null then v * 2 end) as total from d"), "total\n20\n"),
    # A quotient that cannot be exact in 38 digits is a DOUBLE.
    Case("bytes-to-terabytes", "b,n\n3298534883328,1\n", sql("select round(sum(b) / 1024 / 1024 / 1024 / 1024, 2) = 3 as same from d"), "same\ntrue\n"),
    Case("bytes-to-petabytes", "b,n\n3377699720527872,1\n", sql("select b / 1024 / 1024 / 1024 / 1024 / 1024 = 3 as same from d"), "same\ntrue\n"),
    Case("terabytes-in-a-sum", "b,n\n3298534883328,1\n1099511627776,2\n", sql("select sum(b / 1024 / 1024 / 1024 / 1024) = 4 as same from d"), "same\ntrue\n"),
    Case("terabytes-in-a-condition", "b,n\n3298534883328.25,1\n5.5,2\n", sql("select n from d where b / 1048576 / 1048576 > 2"), "n\n1\n"),
    # A repeated name gets a number.
    Case("name-twice-in-a-result", HEAD + BODY, sql("select a.id, b.id from d a join d b on a.id = b.id + 2"), "id,id_1\n3,1\n"),
    Case("name-three-times", HEAD + BODY, sql("select id, id, amount as id from d where id = 1"), "id,id_1,id_2\n1,1,10\n"),
    Case("stars-of-a-self-join", STAFF, sql("select * from d a join d b on a.boss = b.id where a.id = 3"), "id,boss,name,id_1,boss_1,name_1\n3,2,cy,2,1,bob\n"),
    Case("measure-named-like-its-key", HEAD + BODY, sql("select region, count(*) as region from d group by 1"), "region,region_1\nnorth,2\nsouth,1\n"),
    # A name keeps its letter case.
    Case("name-keeps-its-case", OWNERS, sql("select Owner from d"), "Owner\nann\n"),
    Case("star-keeps-its-case", OWNERS, sql("select * from d"), OWNERS),
    Case("key-keeps-its-case", OWNERS, sql("select Owner, sum(budget) as Total from d group by all"), "Owner,Total\nann,5\n"),
    Case("joined-name-keeps-its-case", OWNERS, sql("select Owner, b.Budget from d a join d b using (owner)"), OWNERS),
    # A tally's key with a declared type is its value.
    Case("declared-date-splits-a-key", {"data/a.csv": "d,amount\n2013-01-25,10\n", "data/b.csv": "d,amount\n25.01.2013,5\n"}, {**TOTAL, "by": ["d"]}, "d,rows,amount\n2013-01-25,2,15\n", {"types": {"d": {"date": ["iso", "%d.%m.%Y"]}}}),
    Case("declared-integer-splits-a-key", 'n,amount\n1000,10\n"1,000",5\n', {**TOTAL, "by": ["n"]}, "n,rows,amount\n1000,2,15\n", {"types": {"n": "integer"}, "thousands": ","}),
    Case("declared-boolean-splits-a-key", "paid,amount\ntrue,10\nTRUE,5\n", {**TOTAL, "by": ["paid"]}, "paid,rows,amount\ntrue,2,15\n", {"types": {"paid": "boolean"}}),
    Case("declared-date-orders-a-key", "d,amount\n02/03/2013,10\n25/01/2013,5\n", {**TOTAL, "by": ["d"]}, "d,rows,amount\n2013-01-25,1,5\n2013-03-02,1,10\n", {"types": {"d": {"date": "%d/%m/%Y"}}}),
    # A key that is also used as text keeps its group's values.
    Case("values-lose-their-group", "zip,buyer\n90210,a\n10001,a\n90210,b\n90210,c\n", sql("select zip, count(distinct buyer) as buyers from d group by all having zip like '9%'"), "zip,buyers\n90210,3\n"),
    Case("median-loses-its-group", ZIPS, sql("select zip, median(n) = 2 as same from d group by all having left(zip, 1) = '9'"), "zip,same\n90210,true\n"),
    Case("distinct-sum-loses-its-group", ZIPS, sql("select 'Z' || zip as label, sum(distinct n) as total from d group by zip"), "label,total\nZ10001,7\nZ90210,6\n"),
    Case("quantile-loses-its-group", ZIPS, sql("select zip, quantile_disc(n, 0.5) as middle from d group by zip order by reverse(zip)"), "zip,middle\n90210,2\n10001,7\n"),
    # A column that a file lacks is noticed behind a star.
    Case("star-hides-a-missing-column", RENAMED, sql("with t as (select * from d) select sum(amount) as total from t"), "total\n30\n", **ALIASED),
    Case("subquery-hides-a-missing-column", RENAMED, sql("select sum(amount) as total from (select * from d)"), "total\n30\n", **ALIASED),
    Case("two-stars-hide-a-missing-column", RENAMED, sql("with t as (from d), u as (from t) select max(amount) as most from u"), "most\n20\n", **ALIASED),
    Case("star-hides-a-missing-condition", RENAMED, sql("select shop from (select d.* from d) where amount > 15"), "shop\ny\n", **ALIASED),
    # Codes are not joined with numbers if a miss would match as a number.
    Case("join-near-miss", CODES, sql("select count(*) as n from d a join d b on a.parent = b.code"), None, {}, "01"),
    Case("in-near-miss", CODES, sql("select count(*) as n from d where parent in (select code from d)"), None, refusal="01"),
    Case("using-near-miss", CODES, sql("select count(*) as n from d a left join (select parent as code from d) b using (code)"), None, refusal="01"),
    Case("near-miss-behind-an-expression", CODES, sql("select count(*) as n from d a join (select trim(code) as code from d) b on a.parent = b.code"), None, refusal="01"),
    # Quantities and clock times are not ordered as text.
    Case("order-of-quantities", "shop,share\na,9%\nb,85%\nc,10%\n", sql("select shop from d order by share desc limit 1"), "shop\nb\n", {}, "share"),
    Case("order-of-weights", "shop,weight\na,8 kg\nb,12 kg\n", sql("select arg_max(shop, weight) as shop from d"), "shop\nb\n", refusal="weight"),
    Case("order-of-clock-times", "shop,opens\na,9:30\nb,10:15\n", sql("select shop from d order by opens limit 1"), "shop\na\n", refusal="opens"),
    Case("rank-of-quantities", "shop,share\na,9%\nb,85%\nc,10%\n", sql("select shop from d qualify rank() over (order by share) = 1"), "shop\na\n", refusal="share"),
    # Nor are numbers among many marks.
    Case("order-among-many-strays", "shop,amount\na,9\nb,100\nc,-\nd,-\ne,-\n", sql("select max(amount) as most from d"), "most\n100\n", {}, "missing", {"missing": ["-"]}),
    Case("order-among-many-words", "shop,amount\na,9\nb,100\n" + "c,tbd\n" * 20, sql("select min(amount) as least from d"), "least\n9\n", refusal="tbd", cure={"missing": ["tbd"]}),
    Case("order-among-two-marks", "shop,amount\na,9\nb,100\n" + "c,-\nd,?\n" * 5, sql("select shop from d where shop < 'c' order by amount limit 1"), "shop\na\n", refusal="amount", cure={"missing": ["-", "?"]}),
    Case("order-beside-a-file-of-strays", {"data/a.csv": "shop,amount\nc,-\nd,-\ne,-\n", "data/b.csv": "shop,amount\na,9\nb,100\n"}, sql("select max(amount) as most from d"), "most\n100\n", refusal="amount", cure={"missing": ["-"]}),
    # Nor is anything that flows from them.
    Case("stray-behind-an-expression", STRAY, sql("select max(case when region = 'north' then amount end) as most from d"), "most\n100\n", **PENDING),
    Case("stray-behind-nullif", STRAY, sql("select max(nullif(amount, 'pending')) as most from d"), "most\n100\n", **PENDING),
    Case("stray-behind-coalesce", STRAY, sql("select id from d where id < 3 order by coalesce(amount, '0') desc limit 1"), "id\n2\n", **PENDING),
    Case("stray-behind-a-union", STRAY, sql("select min(x) as least from (select amount as x from d where id = 1 union all select amount from d where id = 2)"), "least\n9\n", **PENDING),
    Case("stray-behind-an-aggregate", STRAY, sql("select max(x) as most from (select id, any_value(amount) as x from d where id < 3 group by id)"), "most\n100\n", **PENDING),
    # A star beside an unnamed subquery has all columns.
    Case("star-beside-unnamed-subquery", HEAD + BODY, sql("select * from d join (select region, max(amount) as amount from d group by region) using (region, amount) order by region"), "id,region,amount\n1,north,10\n2,south,20\n"),
    Case("star-after-unnamed-subquery", HEAD + BODY, sql("select * from (select max(amount) as amount from d) join d using (amount)"), "amount,id,region\n20,2,south\n"),
    Case("star-beside-unnamed-total", HEAD + BODY, sql("select * from d, (select sum(amount) as total from d) where id = 1"), "id,region,amount,total\n1,north,10,35\n"),
    Case("star-between-unnamed-subqueries", HEAD + BODY, sql("select * exclude (region) from (select 2 as id) natural join d, (select 7 as seven)"), "id,amount,seven\n2,20,7\n"),
    # A number that is used as text is that of its own table.
    Case("star-takes-the-other-tables-text", STAFF, sql("with j as (select a.*, b.name as chief from d a left join d b on a.boss = b.id) select 'E' || id as who, name from j order by name"), "who,name\nE1,ann\nE2,bob\nE3,cy\n"),
    Case("text-of-a-joined-subquery", STAFF, sql("select 'E' || id as who from (select b.*, a.name as junior from d a join d b on a.boss = b.id) order by junior"), "who\nE1\nE2\n"),
    Case("text-of-a-joined-star", STAFF, sql("select 'E' || boss as chief from (select b.* from d a join d b on a.id = b.boss) order by name"), "chief\nE1\nE2\n"),
    Case("text-of-a-star-beside-a-key", STAFF, sql("select left(id, 1) as digit from (select b.id as above, a.* from d b join d a on a.boss = b.id) order by name"), "digit\n2\n3\n"),
    # A total row has no key.
    Case("rollup-total-gets-a-key", "day,amount\n2024-03-01,10\n2024-03-02,20\n", sql("select coalesce(day::varchar, 'Total') as label, sum(amount) as total from d where amount > 0 group by rollup(day) order by total"), "label,total\n2024-03-01,10\n2024-03-02,20\nTotal,30\n"),
    Case("cube-total-gets-a-key", HEAD + BODY, sql("select coalesce('N' || id, 'Total') as label, sum(amount) as total from d where amount > 0 group by cube(id) order by total"), "label,total\nN3,5\nN1,10\nN2,20\nTotal,35\n"),
    Case("grouping-set-gets-a-key", DAYS, sql("select left(day, 7) as month, sum(n) as n from d group by grouping sets ((day), ()) order by n"), "month,n\n2024-03,5\n2024-11,7\n,12\n"),
    Case("subtotal-gets-a-key", HEAD + BODY, sql("select region, concat('N', id) as label from d where region = 'south' group by rollup(region, id) order by label, region"), "region,label\nsouth,N\n,N\nsouth,N2\n"),
    # The text of a join column comes from either side.
    Case("using-column-as-text", HEAD + BODY, sql("select 'N' || id as k from d full join (select 9 as id) t using (id) order by k"), "k\nN1\nN2\nN3\nN9\n"),
    Case("text-of-a-right-join", STAFF, sql("select 'E' || id as who from (select id + 2 as id from d) t right join d using (id) order by who"), "who\nE1\nE2\nE3\n"),
    Case("text-of-a-natural-join", HEAD + BODY, sql("select concat('N', id) as k from d natural full join (select 9 as id) t where amount is null"), "k\nN9\n"),
    Case("using-column-in-a-pattern", STAFF, sql("select count(*) as n from d full join (select id + 10 as id from d) t using (id) where id like '1%'"), "n\n4\n"),
    # The text of a renamed column is its own.
    Case("renamed-column-as-text", "a,b\n1,2\n", sql("select 'x' || a as k from (select * rename (a as old, b as a) from d)"), "k\nx2\n"),
    Case("text-of-a-replaced-column", STAFF, sql("select 'E' || id as who from (select * replace (boss as id) from d) where id like '2%'"), "who\nE2\n"),
    Case("text-of-a-tables-column-alias", "a,b\n1,2\n", sql("select 'x' || a as k from d t(b, a)"), "k\nx2\n"),
    Case("text-of-a-ctes-column-alias", "a,b\n1,2\n", sql("with t(b, a) as (from d) select 'x' || a as k from t"), "k\nx2\n"),
    # A star has only the file's columns.
    Case("hidden-columns-show", QUARTERS, sql("select columns('q.*'), 'x' || q1 as k from d"), "q1,q2,k\n1,2,x1\n"),
    Case("hidden-columns-are-counted", QUARTERS, sql("select count(columns(*)) from d where q1 like '1%'"), "shop,q1,q2\n1,1,1\n"),
    Case("hidden-columns-are-unpivoted", QUARTERS, sql("select name, value from (unpivot (from d where q1 like '1%') on columns('q.*')) order by name"), "name,value\nq1,1\nq2,2\n"),
    Case("star-leaves-out-the-file", HEAD + BODY, sql("select * from d where file like '%a.csv' and line_number = 2"), "id,region,amount\n1,north,10\n"),
    # A stray value does not empty a join.
    Case("stray-empties-a-join", PARENTS, sql("select count(*) as n from d a join d b on a.parent = b.id"), "n\n2\n", **PENDING),
    Case("stray-empties-an-in", PARENTS, sql("select count(*) as n from d where parent in (select id from d)"), "n\n2\n", **PENDING),
    Case("stray-empties-a-left-join", PARENTS, sql("select count(b.id) as n from d a left join d b on b.id = a.parent"), "n\n2\n", **PENDING),
    Case("stray-empties-a-using", PARENTS, sql("select count(*) as n from d join (select parent as id from d) using (id)"), "n\n2\n", **PENDING),
    # A literal that looks like a number is read as one, or refused.
    Case("literal-with-a-leading-zero", "day,n\n2024-03-01,5\n2024-11-01,7\n", sql("select sum(n) as n from d where month(day) in ('03', '11')"), "n\n12\n", {}, "03"),
    Case("padded-literal-equals", DAYS, sql("select sum(n) as n from d where day(day) = '01'"), "n\n5\n", refusal="01"),
    Case("padded-literal-in-a-case", DAYS, sql("select sum(case month(day) when '03' then n end) as n from d"), "n\n5\n", refusal="03"),
    Case("padded-literal-not-in", DAYS, sql("select sum(n) as n from d where month(day) not in ('03', '04')"), "n\n7\n", refusal="03"),
    # So is one that looks like a date.
    Case("date-in-another-spelling", MARCH, sql("select sum(n) as n from d where day <> '21/03/2024'"), "n\n7\n", {}, "21/03/2024"),
    Case("date-literal-equals", MARCH, sql("select sum(n) as n from d where day = '21.03.2024'"), "n\n5\n", refusal="21.03.2024"),
    Case("date-literal-in-a-list", MARCH, sql("select sum(n) as n from d where day in ('2024-03-21', '22/03/2024')"), "n\n12\n", refusal="22/03/2024"),
    Case("date-literal-as-a-bound", MARCH, sql("select sum(n) as n from (select * from d) where day > '03/21/2024'"), "n\n7\n", refusal="03/21/2024"),
    # A column may be named like a function of the clock.
    Case("column-named-like-the-clock", "localtime,temp\n2024-03-01 10:00:00,5\n2024-03-02 10:00:00,7\n", sql('select count(distinct "localtime") as n from d'), "n\n2\n"),
    Case("column-named-like-today", "current_date,n\n2001-03-01,5\n2001-03-02,7\n", sql('select max("current_date") as last from d'), "last\n2001-03-02\n"),
    Case("clock-column-in-a-condition", "localtimestamp,n\n2001-03-01 10:00:00,5\n2001-03-02 10:00:00,7\n", sql('select sum(n) as n from d where day("localtimestamp") = 2'), "n\n7\n"),
    Case("clock-column-as-a-key", "current_time,n\nearly,5\nlate,7\n", sql('select "current_time" as shift, sum(n) as n from d group by 1'), "shift,n\nearly,5\nlate,7\n"),
    # A collation holds across files.
    Case("collation-is-lost", {"data/a.csv": "name,n\nAnn,1\nBob,2\n", "data/b.csv": "name,n\nann,3\n"}, sql("select count(distinct name collate nocase) as n from d"), "n\n2\n"),
    Case("collation-of-a-key", NAMES, sql("select sum(n) as total from d group by name collate nocase order by total"), "total\n2\n5\n"),
    Case("collation-of-an-extreme", NAMES, sql("select max(name collate nocase) as last from d"), "last\nBob\n"),
    Case("collation-of-distinct-rows", {"data/a.csv": "name,n\nZoë,1\n", "data/b.csv": "name,n\nZoe,2\n"}, sql("select count(*) as n from (select distinct name collate noaccent from d)"), "n\n1\n"),
    # An unsigned number keeps its value.
    Case("unsigned-goes-negative", "k\nb\n", sql("select md5_number(k) as h from d"), "h\n190532336368564675417118094528692087698\n", {}, "38"),
    Case("unsigned-measure", "k\nb\n", sql("select max(md5_number(k)) as h from d"), f"h\n{MD5_OF_B}\n", refusal="38"),
    Case("unsigned-key", "k\nb\n", sql("select md5_number(k) as h, count(*) as n from d group by 1"), f"h,n\n{MD5_OF_B},1\n", refusal="38"),
    Case("unsigned-64-bits", "k,n\na,1\n", sql("select max(18446744073709551614::ubigint + n::ubigint) as most from d"), "most\n18446744073709551615\n"),
    # A column may have any name.
    Case("column-named-like-our-own", "id,n (places),n\n1,7,10\n", sql("select * from d"), "id,n (places),n\n1,7,10\n", {}, "(places)"),
    Case("column-named-like-a-row-number", "id,(row)\n1,7\n2,3\n", sql("select * from d"), "id,(row)\n1,7\n2,3\n"),
    Case("columns-named-like-stored-ones", "s0,k0\na,7\na,3\n", sql("select s0, sum(k0) as s1 from d group by s0"), "s0,s1\na,10\n"),
    Case("column-named-like-an-expression", "n,sum(n)\n1,7\n2,3\n", sql('select sum(n) as a, sum("sum(n)") as b from d'), "a,b\n3,10\n"),
    # An expression may be long.
    Case("long-chain-of-operators", wide(100), sql(f"select {' + '.join(f'c{n}' for n in range(100))} as total from d"), "total\n100\n"),
    Case("chain-of-300-operators", wide(301), sql(f"select {' + '.join(f'c{n}' for n in range(301))} as total from d"), "total\n301\n"),
    Case("chain-of-300-in-a-sum", "n\n2\n3\n", sql(f"select sum({' + '.join(['n'] * 301)}) as total from d"), "total\n1505\n"),
    Case("chain-of-300-conditions", "n\n2\n3\n999\n", sql(f"select count(*) as n from d where {' or '.join(f'n = {n}' for n in range(301))}"), "n\n2\n"),
    # Valid SQL is answered.
    Case("valid-sql-is-refused", HEAD + BODY, sql("select string_agg(distinct id, ' ' order by id) as ids from d"), "ids\n1 2 3\n"),
    Case("distinct-dates-are-joined", DAYS, sql("select string_agg(distinct day, ' ' order by day desc) as days from d"), "days\n2024-11-02 2024-03-01\n"),
    Case("dot-call-in-a-self-join", STAFF, sql("select b.name.max() as chief from d a join d b on a.boss = b.id"), "chief\nbob\n"),
    Case("arithmetic-behind-nullif", STRAY, sql("select sum(nullif(amount, 'pending') * 2) as total from d"), "total\n218\n"),
]  # fmt: skip


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_job_gives_the_right_table_or_an_allowed_refusal(project, case):
    files = case.files if isinstance(case.files, dict) else {"data/a.csv": case.files}
    for path, content in files.items():
        project.write(path, content)
    job = case.job | {"report": False}
    try:
        project.run(case.dataset, job)
    except tallyflow.TallyError as error:
        assert case.refusal, str(error)
        assert case.refusal in str(error)
        if not case.cure:
            return
        project.run(case.dataset | case.cure, job)
    assert project.text() == case.table


def test_a_rerun_answers_as_a_fresh_run_when_a_new_file_comes_first(project):
    project.write("data/b.csv", "k,amount\nx,1\ny,2\n")
    project.run({}, sql("select k, sum(amount) as total from d group by k"))
    project.write("data/a.csv", "k,amount\n7,0.25\n")
    assert project.run().rows() == [["7", "0.25"], ["x", "1.00"], ["y", "2.00"]]


def test_a_rows_job_has_typed_parquet_and_csv_as_written(project):
    content = "id,amount,zip,day\n1,3.1,01234,2024-03-01\n2,3.10,90210,2024-03-02\n"
    project.write("data/a.csv", content)
    project.run({}, {"kind": "rows"})
    assert project.text() == content
    id_type, amount_type, zip_type, day_type = project.results["j"].arrow.schema.types
    assert (id_type, day_type) == (pa.int64(), pa.date32())
    assert pa.types.is_decimal(amount_type)
    assert zip_type in (pa.string(), pa.large_string())


def test_the_rejects_of_both_uses_of_a_dataset_are_reported(project):
    project.write("data/a.csv", "id,x,y\n1,1,2\n2,oops,3\n3,4,never\n4,5,6\n")
    dataset = {"types": {"x": "number", "y": "number"}, "max_rejects": 5}
    project.run(dataset, sql("select sum(x) as total from d union all select sum(y) from d"))
    assert sorted(line for _, line, *_ in project.rows("rejects.csv")) == ["3", "4"]


@pytest.mark.parametrize("query", ["select sum(amount) from d", "select sum(a.amount) from d a join d b using (id)"])  # fmt: skip
@pytest.mark.parametrize("name", ["Project [2024]", "it's *{a,b}?"])
def test_a_query_runs_in_a_folder_of_any_name(project, name, query):
    project.write(f"{name}/data/a.csv", HEAD + BODY)
    answer = tallyflow.sql(query, d="data", directory=project.path / name)
    assert answer.arrow.column(0).to_pylist() == [35]


@pytest.fixture
def confined(project):
    """Return a project whose commands fail before a bad plan can fill the memory or the disk."""
    project.prefix = ["prlimit", "--data=4000000000", "--fsize=200000000", "--cpu=120"]
    return project


@pytest.mark.parametrize(
    ("call", "innermost", "wanted"),
    [
        ("round({} / b, 2)", "a", "4.66"),
        ("round(a / {}, 2)", "b", "2.00"),
        ("replace({}, 'b', 'bc')", "k", f"'ab{'c' * 30}'"),
        ("replace({}, '5', '55')[:3]", "n", "'155'"),
    ],
)
def test_a_call_can_be_nested_thirty_deep(confined, call, innermost, wanted):
    confined.write("a.csv", "a,b,k,n\n5000000000.5,2,ab,15\n")
    query = f"select {nested(call, innermost, 30)} = {wanted} as same from 'a.csv'"
    assert confined.cli("sql", query).stdout == "same\ntrue\n"


def test_a_join_of_ten_tables_is_planned_by_their_sizes(confined):
    """Each join on `k` multiplies the rows by 750, unless the join with `one` has come before it."""
    names = [f"t{n}" for n in range(9)]
    for shift, name in enumerate(names):
        rows = "".join(f"{key + shift},{key % 4}\n" for key in range(3000))
        confined.write(f"{name}/a.csv", "id,k\n" + rows)
    confined.write("one/a.csv", "id,k\n7,0\n")
    conditions = [f"{left}.k = {right}.k" for left, right in pairwise(names)]
    conditions += [f"{name}.id = one.id + {shift}" for shift, name in enumerate(names)]
    source = f"one, {', '.join(names)} where {' and '.join(conditions)}"
    job = sql(f"select count(*) as n, sum(t8.id) as total from {source}")
    datasets = {name: {"files": name} for name in [*names, "one"]}
    confined.configure(datasets=datasets, job=job, memory_mb=500).cli("run", "config.yaml")
    assert confined.text() == "n,total\n1,15\n"
