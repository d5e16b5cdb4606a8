"""The tables and the questions of `breadth`. The peers import this, so it imports no library."""

from typing import NamedTuple

MONEY = "decimal(15, 2)"


class Table(NamedTuple):
    """Says which files a table has. The peers are told its types, and tallyflow is not."""

    folder: str
    types: dict[str, str]
    format: str = "csv"
    separator: str = ","
    decimal: str = "."
    date_pattern: str = ""  # which the peers are told too
    layout: dict | None = None


class Shape(NamedTuple):
    title: str
    tables: dict[str, Table]
    query: str
    duckdb: str = ""  # its own query, where the shared one is not its best, or not its dialect
    polars: str = ""
    is_repeated: bool = False  # tallyflow has answered it once before


def typed(**names_by_type):
    spelt = {"money": MONEY, "mills": "decimal(15, 3)"}
    return {
        name: spelt.get(kind, kind)
        for kind, names in names_by_type.items()
        for name in names.split()
    }


LINEITEM = Table(
    "tpch/lineitem",
    typed(
        bigint="l_orderkey l_quantity",
        money="l_extendedprice l_discount l_tax",
        date="l_shipdate l_commitdate l_receiptdate",
    ),
)
ORDERS = Table("tpch/orders", typed(bigint="o_orderkey", money="o_totalprice", date="o_orderdate"))
SALES = Table("sales", typed(bigint="id items", date="day", money="amount"))
WIDE = Table("wide", typed(bigint="m12", money="m50 m97"))
EVENTS = Table("events", typed(timestamp="at_time", bigint="visitor status", double="score"))
LEDGER = Table("ledger", typed(date="booked", mills="amount", money="fee", bigint="units"))
PARQUET = Table("parquet", {}, "parquet")
BASKETS = Table(
    "baskets",
    {
        "customer": "struct(country text, age bigint)",
        "total": "double",
        "lines": "struct(sku text, quantity bigint)[]",
    },
    "jsonl",
)
FIXED = Table(
    "fixed",
    {"line": "text"},
    "fixed",
    layout={
        "id": "1-8",
        "name": "9-20",
        "day": "21-30",
        "region": "31-38",
        "amount": {"at": "39-46", "places": 2},
        "items": {"at": "47-48", "places": 0},
    },
)
FIELDS = "client ident who stamp zone request status bytes referer agent".split()
LOGS = Table("logs", dict.fromkeys(FIELDS, "text") | typed(bigint="status bytes"), "access_log")

BY_MONTH = """
    select region, date_trunc('month', day)::date as month, sum(amount * items) as revenue,
           avg(amount) as mean, count(*) filter (where amount > 900 or items > 40) as large
    from t group by all"""
BY_MONTH_IN_POLARS = """
    t.group_by('region', col('day').dt.month_start()).agg(
        revenue=(col('amount') * col('items')).sum(), mean=col('amount').mean(),
        large=((col('amount') > 900) | (col('items') > 40)).sum())"""
BY_REGION = "select region, count(*) as n, sum(amount) as total from t group by region"


def shape(title, table, query, **more):
    return Shape(title, {"t": table}, query, **more)


SHAPES = {
    "products": shape(
        "Sums of products by two keys",
        LINEITEM,
        """select l_returnflag, l_linestatus, sum(l_quantity) as quantity,
               sum(l_extendedprice) as price, sum(l_extendedprice * (1 - l_discount)) as net,
               sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) as charge,
               avg(l_discount) as discount, count(*) as n
           from t where l_shipdate <= date '1998-09-02' group by l_returnflag, l_linestatus""",
    ),
    "filtered": shape(
        "A filtered sum",
        LINEITEM,
        """select sum(l_extendedprice * l_discount) as revenue from t
           where l_shipdate >= date '1994-01-01' and l_shipdate < date '1995-01-01'
             and l_discount between 0.05 and 0.07 and l_quantity < 24""",
    ),
    "largest": shape(
        "The five largest rows",
        LINEITEM,
        """select l_orderkey, l_shipdate, l_extendedprice from t
           order by l_extendedprice desc, l_orderkey limit 5""",
    ),
    "join": Shape(
        "A join of orders and lineitem",
        {"l": LINEITEM, "o": ORDERS},
        """select o_orderpriority, count(*) as n, sum(l_extendedprice) as price
           from l join o on l_orderkey = o_orderkey
           where o_orderdate < date '1995-03-15' and l_shipdate > date '1994-03-15'
           group by o_orderpriority""",
    ),
    "months": shape("Products by month, gzip", SALES, BY_MONTH, polars=BY_MONTH_IN_POLARS),
    "values": shape(
        "Distinct values and a median",
        SALES,
        "select region, count(distinct name) as n, median(amount) as m from t group by region",
        duckdb="select region, count(distinct name), median(amount::double) from t group by 1",
    ),
    "spread": shape(
        "A deviation, and the last id",
        SALES,
        "select day, stddev(amount) as s, arg_max(name, id) as newest from t group by day",
        polars="t.group_by('day').agg(col('amount').std(), col('name').max_by('id'))",
    ),
    "wide": shape(
        "Four columns of a hundred",
        WIDE,
        "select m3, sum(m12) as a, avg(m50) as b, max(m97) as c from t group by m3",
    ),
    "nested": shape(
        "JSON Lines: a nested field",
        BASKETS,
        "select customer.country as country, sum(total) as total from t group by 1",
        polars="t.group_by(col('customer').struct['country']).agg(col('total').sum())",
    ),
    "unnest": shape(
        "JSON Lines: unnest of a list",
        BASKETS._replace(folder="few_baskets"),
        """select line.sku as sku, sum(line.quantity) as quantity
           from (select unnest(lines) as line from t) group by 1""",
        polars="""t.select('lines').explode('lines').unnest('lines').drop_nulls('sku')
            .group_by('sku').agg(col('quantity').sum())""",
    ),
    "one_gzip": shape("One large gzip file", SALES._replace(folder="one_gzip"), BY_REGION),
    "parquet": shape("Parquet", PARQUET, BY_REGION),
    "logs": shape(
        "Access logs",
        LOGS,
        """select status, path, count(*) as n, sum(bytes) as sent from t
           where status >= 400 group by status, path""",
        duckdb="""select status, split_part(request, ' ', 2), count(*), sum(bytes) from t
           where status >= 400 group by all""",
        polars="""t.filter(col('status') >= 400)
            .group_by('status', col('request').str.split(' ').list.get(1))
            .agg(pl.len(), col('bytes').sum())""",
    ),
    "quoted": shape(
        "Quoted text as a key", LEDGER, "select payee, count(*) as n from t group by payee"
    ),
    "empty": shape(
        "Empty cells",
        LEDGER,
        "select account, count(fee) as n, sum(fee) as fees, avg(units) as u from t group by account",
    ),
    "negative": shape(
        "Negative numbers of varied places",
        LEDGER,
        """select extract(year from booked) as y, sum(abs(amount)) as moved, min(amount) as least
           from t where amount < 0 or units > 5 group by 1""",
    ),
    "european": shape(
        "Semicolons, decimal commas and CRLF",
        SALES._replace(folder="european", separator=";", decimal=","),
        BY_REGION,
    ),
    "dotted": shape(
        "Dates such as 30.05.2024",
        SALES._replace(folder="dotted", date_pattern="%d.%m.%Y"),
        "select month(day) as m, sum(amount) as total from t group by 1",
        polars="t.group_by(col('day').str.to_date('%d.%m.%Y').dt.month()).agg(col('amount').sum())",
    ),
    "fixed": shape(
        "Fixed width",
        FIXED,
        BY_REGION,
        duckdb="select trim(line[31:38]), count(*), sum(line[39:46]::bigint) / 100 from t group by 1",
        polars="""t.group_by(col('line').str.slice(30, 8).str.strip_chars())
            .agg(pl.len(), total=col('line').str.slice(38, 8).cast(pl.Int64).sum() / 100)""",
    ),
    "hours": shape(
        "Timestamps by the hour",
        EVENTS,
        """select date_trunc('hour', at_time) as hour, count(*) as n, max(status) as worst
           from t group by 1""",
        polars="""t.group_by(col('at_time').str.to_datetime('%Y-%m-%d %H:%M:%S').dt.truncate('1h'))
            .agg(pl.len(), col('status').max())""",
    ),
    "strings": shape(
        "A search in long strings",
        EVENTS,
        "select status, count(*) as n from t where url like '%/kara%' group by status",
    ),
    "floats": shape(
        "Floats of 17 digits", EVENTS, "select status, avg(score) as mean from t group by status"
    ),
    "keys": shape(
        "Two million keys",
        EVENTS,
        """select visitor, count(*) as n from t group by visitor
           order by n desc, visitor limit 10""",
    ),
    "computed": shape(
        "A key computed from text",
        SALES._replace(folder="zstd"),
        "select lower(left(name, 2)) as start, sum(items) as items from t group by 1",
    ),
    "zstd": shape("zstd", SALES._replace(folder="zstd"), BY_REGION),
    "many_files": shape("Thousands of files", SALES._replace(folder="many_files"), BY_REGION),
    "workbooks": shape("Workbooks", Table("workbooks", {}, "excel"), BY_REGION),
    "small": shape("A file of 5,000 rows", SALES._replace(folder="small"), BY_REGION),
    "again": shape(
        "The same question again", SALES._replace(folder="small"), BY_REGION, is_repeated=True
    ),
}
