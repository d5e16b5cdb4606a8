"""The configs and snippets in the manual of 0.2.0 still give the tables that it promised.

Each is written as the manual had it. The cookbook and config/examples are run by test_examples.py.
"""

import gzip
from decimal import Decimal
from textwrap import dedent

import pytest

from tallyflow.config.load import read_config, validate

SALES = "id,region,amount\n1,NA,1.10\n2,EMEA,2\n3,NA,200.20\n"
# Expressions over ROW, each with the text that it gives.
ROW = {
    "cents": "9007199254740993", "first": "Eva", "last": "Malá", "zip": "01234", "a": "2", "b": "3",
    "price": "1.239", "share": "5%", "cost": "$7.50", "t": "2024-03-01 23:30 PST", "none": "",
}  # fmt: skip
DERIVED = {
    "cast(cents as bigint) / 100": "90071992547409.93",
    "first || ' ' || last": "Eva Malá",
    "left(zip, 1)": "0",
    "left(last, 1)": "M",
    "a || b": "23",
    "cast(zip as bigint)": "1234",
    "cast(cents as bigint) + 1": "9007199254740994",
    "cast(price as decimal(18, 2))": "1.24",
    "cast(price as decimal(18, 2)) * cast(b as bigint)": "3.72",
    "cast(b as bigint) / 1024": "0.0029296875",
    "round(100 * cast(a as bigint) / cast(b as bigint), 2)": "66.67",
    "round(cast(a as bigint) / cast(b as bigint), 2)": "0.67",
    "round(cast(a as decimal(18, 2)) / cast(b as decimal(18, 2)), 2)": "0.67",
    "floor(cast(zip as bigint) / 10)": "123",
    "cast(zip as bigint) > 999": "true",
    "replace(share, '%', '')": "5",
    "left(cost, 1)": "$",
    "replace(cost, '$', '')": "7.50",
    "replace(t, 'PST', '-0800')": "2024-03-01 23:30 -0800",
    "none is null": "true",
    "coalesce(none, 'empty')": "empty",
}
FLOATING = {
    "sqrt(cast(a as bigint))": 2**0.5,
    "ln(cast(a as bigint))": 0.6931471805599453,
    "sin(cast(a as bigint))": 0.9092974268256817,
    "power(cast(b as bigint), 0.5)": 3**0.5,
}


def run(project, config):
    """Run the YAML text, and return the rows of each job's table."""
    project.write("config.yaml", dedent(config))
    return {job: project.rows(job=job) for job in project.run().results}


def derived(project, expressions):
    project.write("data/a.csv", f"{','.join(ROW)}\n{','.join(ROW.values())}\n")
    derive = {f"x{number}": sql for number, sql in enumerate(expressions)}
    (row,) = project.run({"derive": derive}, {"kind": "rows", "select": list(derive)}).rows()
    return dict(zip(expressions, row, strict=True))


def test_exact_forms_of_derive(project):
    assert derived(project, DERIVED) == DERIVED


def test_floating_forms_of_derive(project):
    found = {sql: float(text) for sql, text in derived(project, FLOATING).items()}
    assert found == pytest.approx(FLOATING, rel=1e-14)


def test_an_overflow_in_derive_stops_the_job(project):
    project.write("data/a.csv", f"a\n{10**30}\n")
    square = {"x": "cast(a as decimal(38, 0)) * cast(a as decimal(38, 0))"}
    assert "overflow" in project.fails({"derive": square}, {"sum": ["x"]}).lower()


def test_jobs_use_derived_columns(project):
    project.write(
        "people.csv",
        "first,last,cents\nEva,Malá,10\nEva,Malá,20\nOta,Vlk,9007199254740993\nOta,Vlk,\n",
    )
    project.write(
        "costs.csv",
        "share,cost,t\n5%,$7.50,2024-03-01 23:30 PST\n10%,€2,2024-03-01 10:00 PST\n1%,$1,2024-03-01 11:00 PST\n",
    )
    tables = run(project, """
        datasets:
          people:
            files: people.csv
            derive: {euros: "cast(cents as bigint) / 100", name: "first || ' ' || last"}
          costs:
            files: costs.csv
            derive:
              percent: replace(share, '%', '')
              sign: left(cost, 1)
              bare: substr(cost, 2)
              at: replace(t, 'PST', '-0800')
            time: {column: at, format: "%Y-%m-%d %H:%M %z"}
        jobs:
          euros: {kind: tally, dataset: people, by: [name], sum: [euros], plot: false}
          small: {kind: rows, dataset: people, where: {euros: {max: 0.1}}, select: [name, cents]}
          signs: {kind: tally, dataset: costs, by: [sign], sum: [bare], plot: false}
          days: {kind: tally, dataset: costs, every: day, sum: [percent], plot: false}
    """)  # fmt: skip
    assert tables == {
        "euros": [["Eva Malá", "2", "0.30"], ["Ota Vlk", "2", "90071992547409.93"]],
        "small": [["Eva Malá", "10"]],
        "signs": [["$", "2", "8.50"], ["€", "1", "2"]],
        "days": [["2024-03-01T00:00:00+00:00", "2", "11"], ["2024-03-02T00:00:00+00:00", "1", "5"]],
    }


def test_which_files_and_their_columns(project):
    project.write("delivery/region=north/sales_20240301.csv", "n\n1\n")
    project.write("delivery/region=south/sales_20240302.csv", "n\n2\n")
    project.write("late/a.csv.gz", "n\n4\n")
    project.write("late/b.csv", "n\n8\n")
    project.write("daily/a.csv", "Province/State,n\nHubei,1\n")
    project.write("daily/b.csv", "Province_State,FIPS,n\nOhio,39,2\n")
    project.write(
        "dumps/pageviews-20230105-user.bz2", "en.wikipedia Barack_Obama 534366 desktop 2 K1U1\n"
    )
    tables = run(project, r"""
        datasets:
          sales:
            files: delivery/            # such as delivery/region=north/sales_20240301.csv
            from_path: '(?P<day>\d{8})\.csv$'
            time: {column: day, format: "%Y%m%d"}
          cases:
            files: daily/
            aliases: {province: [Province/State, Province_State]}
            optional: [fips]
          wiki: {files: dumps/pageviews-2023*-user.bz2, format: pageview_complete}
        jobs:
          days: {kind: tally, dataset: sales, every: day, by: [region], sum: [n], plot: false}
          paths: {kind: rows, dataset: sales, select: [file, day]}
          provinces: {kind: rows, dataset: cases, select: [province, fips]}
          hours: {kind: tally, dataset: wiki, every: hour_of_day, sum: [hits], plot: false}
    """)  # fmt: skip
    assert tables == {
        "days": [["2024-03-01T00:00:00+00:00", "north", "1", "1"], ["2024-03-02T00:00:00+00:00", "south", "1", "2"]],
        "paths": [["delivery/region=north/sales_20240301.csv", "20240301"], ["delivery/region=south/sales_20240302.csv", "20240302"]],
        "provinces": [["Hubei", ""], ["Ohio", "39"]],
        "hours": [["10", "1", "1"], ["20", "1", "1"]],
    }  # fmt: skip
    project.write("delivery/april_draft.csv", "n\n16\n")
    tables = run(project, """
        datasets:
          sales: {files: [delivery/, "late/*.csv.gz"], exclude: ["*_draft.csv"]}
        jobs:
          total: {kind: tally, dataset: sales, sum: [n], plot: false}
    """)  # fmt: skip
    assert tables == {"total": [["3", "7"]]}


def test_lookups(project):
    project.write("delivery/a.csv", "shop_id,amount\n1,1.10\n2,2\n1,3\n9,5\n")
    project.write("shops.csv", "shop_id,city,rate\n1,Brno,2\n2,Oslo,10\n")
    tables = run(project, """
        datasets:
          sales: {files: delivery/, lookup: {file: shops.csv, on: shop_id}}
          converted:
            files: delivery/
            lookup: [{file: shops.csv, on: {shop_id: shop_id}}]
            derive: {local: "cast(amount as decimal(18, 2)) * cast(rate as bigint)"}
        jobs:
          cities: {kind: tally, dataset: sales, by: [city], sum: [amount], plot: false}
          oslo: {kind: rows, dataset: sales, where: {city: Oslo}, select: [shop_id, amount, city]}
          local: {kind: tally, dataset: converted, sum: [local], plot: false}
    """)  # fmt: skip
    assert sorted(tables["cities"]) == [
        ["", "1", "5"],
        ["Brno", "2", "4.10"],
        ["Oslo", "1", "2"],
    ]
    assert tables["oslo"] == [["2", "2", "Oslo"]]
    assert tables["local"] == [["4", "28.20"]]
    assert list(project.summary("cities")["unmatched"].values()) == [1]


def test_missing_values(project):
    project.write("na.csv", "region,amount\nNA,5\nNA,NA\n")
    marks = ["NA", "N/A", "#N/A", "<NA>", "NaN", "NaT", "null", "None", r"\N", "NULL", "1"]
    project.write("marks.csv", "k,amount\n" + "".join(f"a,{mark}\n" for mark in marks))
    project.write("coded.csv", "region,amount\nEU,-999\n?,2\nEU,?\nEU,3\nUS,\n")
    tables = run(project, """
        datasets:
          na: {files: na.csv}
          marks: {files: marks.csv}
          coded:
            files: coded.csv
            missing: ["-999", "?"]
            derive: {absent: amount is null}
        jobs:
          regions: {kind: tally, dataset: na, by: [region], sum: [amount], plot: false}
          known: {kind: tally, dataset: na, where: {amount: {not: NA}}, sum: [amount], plot: false}
          marked: {kind: tally, dataset: marks, sum: [amount], plot: false}
          codes: {kind: tally, dataset: coded, by: [region], sum: [amount], plot: false}
          bounded: {kind: rows, dataset: coded, where: {amount: {max: 2}}, select: [amount]}
          nulls: {kind: tally, dataset: coded, by: [absent], plot: false}
    """)  # fmt: skip
    assert sorted(tables.pop("codes")) == [["", "1", "2"], ["EU", "3", "3"], ["US", "1", "0"]]
    assert tables == {
        "regions": [["NA", "2", "5"]],
        "known": [["1", "5"]],
        "marked": [["11", "1"]],
        "bounded": [["2"]],
        "nulls": [["false", "2"], ["true", "3"]],
    }
    assert project.summary("regions")["missing_values"] == {"amount": 1}


def test_numbers(project):
    spellings = {
        "1234.5": "1234.5", "1,234.5": "1234.5", "1.234,5": "1234.5", "1 234,5": "1234.5", "1'234.5": "1234.5",
        "1.2345e3": "1234.5", "1.234": "1.234", "(5)": "-5", "5-": "-5", "$5": "5", "5 €": "5",
    }  # fmt: skip
    cases = [(text, {}, value) for text, value in spellings.items()]
    cases += [("1,234", {"decimal": ","}, "1.234"), ("1,234", {"thousands": ","}, "1234")]
    datasets, jobs = {}, {}
    for number, (text, settings, _) in enumerate(cases):
        project.write(f"{number}.csv", f'k,amount\na,"{text}"\n')
        datasets[f"d{number}"] = {"files": f"{number}.csv", **settings}
        jobs[f"j{number}"] = {"dataset": f"d{number}", "sum": ["amount"]}
    project.run(datasets=datasets, jobs=jobs)
    found = [Decimal(project.rows(job=job)[0][1]) for job in jobs]
    assert found == [Decimal(value) for *_, value in cases]


def test_times(project):
    project.write("listed.csv", "id,sold\n1,2024-04-03\n2,03/04/2024\n3,1712102400\n")
    project.write(
        "plain.csv",
        "id,sold\n1,2024-04-03T10:00:00Z\n2,2024/04/03\n3,3 Apr 2024\n4,2024-04-02 24:00\n",
    )
    tables = run(project, """
        datasets:
          listed:
            files: listed.csv
            time: {column: sold, format: [iso, "%d/%m/%Y", unix]}
          plain: {files: plain.csv, time: sold}
        jobs:
          by_list: {kind: tally, dataset: listed, every: day, plot: false}
          by_default: {kind: tally, dataset: plain, every: day, plot: false}
    """)  # fmt: skip
    day = "2024-04-03T00:00:00+00:00"
    assert tables == {"by_list": [[day, "3"]], "by_default": [[day, "4"]]}


def test_formats_and_dialects(project):
    project.write("sales.csv", 'Sales, March 2024\n\nRegion;Amount\nNorth;"1.200,50"\nSouth;3,10\n')
    project.write("totalled.csv", "Region;Amount\nNorth;1.200,50\nSouth;3,10\nTotal;1.203,60\n")
    project.write(
        "menu.txt",
        '# exported on Monday\nitem||note||price\n12" pizza||hot \\|| cold||9.50\ncola\n',
    )
    project.write("events.jsonl", '{"user": {"name": "Ann"}, "amount": 0.10, "tags": ["new"]}\n')
    project.write("logs/app.log", "2024-03-01T10:00:00 INFO up\n2024-03-02T10:01:00 ERROR disk\n")
    project.write(
        "access.log",
        '192.0.2.1 - ann [01/Mar/2024:23:30:00 -0800] "GET /a?b=1 HTTP/1.1" 404 17 "-" "curl/8.5"\n',
    )
    project.write("dumps/pageviews-20240301-010000.gz", "en.m Barack_Obama 330 0\n")
    project.write("dumps/pageviews-20240301-020000.gz", b"\x1f\x8b\x08cut short", raw=True)
    tables = run(project, r"""
        datasets:
          sales: {files: sales.csv}
          totalled: {files: totalled.csv, skip_footer: 1}
          menu: {files: menu.txt, separator: "||", comment: "#", escape: \, ragged: true}
          events: {files: events.jsonl, format: jsonl}
          app: {files: logs/, format: lines, pattern: '^(?P<at>\S+) (?P<level>[A-Z]+) ', time: at}
          web: {files: access.log, format: access_log}
          wiki: {files: dumps/, format: pageviews, on_damaged: skip}
        jobs:
          amounts: {kind: tally, dataset: sales, by: [region], sum: [amount], plot: false}
          total: {kind: tally, dataset: totalled, sum: [amount], plot: false}
          items: {kind: rows, dataset: menu}
          users: {kind: rows, dataset: events, select: [user.name, amount, tags]}
          levels: {kind: tally, dataset: app, every: day, by: [level], plot: false}
          requests: {kind: rows, dataset: web, select: [client, user, path, query, status, referer, agent]}
          hits: {kind: tally, dataset: wiki, where: {title: {contains: Obama}}, sum: [hits], plot: false}
    """)  # fmt: skip
    assert tables == {
        "amounts": [["North", "1", "1200.50"], ["South", "1", "3.10"]],
        "total": [["2", "1203.60"]],
        "items": [['12" pizza', "hot || cold", "9.50"], ["cola", "", ""]],
        "users": [["Ann", "0.10", '["new"]']],
        "levels": [["2024-03-01T00:00:00+00:00", "INFO", "1"], ["2024-03-02T00:00:00+00:00", "ERROR", "1"]],
        "requests": [["192.0.2.1", "ann", "/a", "b=1", "404", "", "curl/8.5"]],
        "hits": [["1", "330"]],
    }  # fmt: skip
    assert project.summary("hits")["complete"] is False


def test_job_kinds(project):
    project.write("sales.csv", "id,amount\n1,5\n2,-1.50\n3,0\n")
    hits = (f"20081104 110000 en Page_{n} {n} 9\n" for n in range(1, 25))
    project.write("wiki.txt", "".join(hits) + "20081104 120000 de Barack_Obama 100 9\n")
    requests = (
        f'h - - [01/Mar/2024:10:05:00 +0000] "GET / HTTP/1.1" 200 {n}\n' for n in (900, 20, 100)
    )
    project.write("access.log", "".join(requests))
    project.write("people.csv", "first,last,zip\nEva,Malá,01234\nEva,Malá,01234\nEva,Malá,99999\n")
    project.write("books/a.txt", "foo bar foo\n")
    tables = run(project, r"""
        datasets:
          sales: {files: sales.csv}
          wiki: {files: wiki.txt, format: wikistats}
          web: {files: access.log, format: access_log}
          people: {files: people.csv}
          books: {files: books/, format: lines}
        jobs:
          top_pages: {kind: tally, dataset: wiki, by: [title], every: day, sum: [hits], top: 20}
          sizes: {kind: tally, dataset: web, by: [status], quantiles: {bytes: [50, 95]}}
          refunds: {kind: rows, dataset: sales, where: {amount: {max: 0}}, select: [id, amount]}
          namesakes: {kind: collisions, dataset: people, same: [first, last], by: [zip]}
          words: {kind: mapreduce, dataset: books, map: "tr ' ' '\\n'", reduce: uniq -c}
          obama_rows: {kind: rows, dataset: wiki, where: {title: {contains: Obama}}}
          by_language: {kind: tally, dataset: obama_rows, by: [language], every: day, sum: [hits]}
    """)  # fmt: skip
    assert [row[-1] for row in tables["top_pages"]] == ["100", *map(str, range(24, 5, -1))]
    assert tables["sizes"] == [["200", "3", "100", "900"]]
    assert tables["refunds"] == [["2", "-1.50"], ["3", "0"]]
    assert tables["namesakes"] == [["01234", "2", "1"]]
    assert project.outputs("words")[0].split() == b"1 bar 2 foo".split()
    assert tables["by_language"] == [["2008-11-04T00:00:00+00:00", "de", "1", "100"]]


def test_sql(project):
    project.write("sales.csv", SALES)
    project.write("books/a.txt", "foo\t10\nbar\t9\n")
    tables = run(project, """
        datasets:
          sales: {files: sales.csv}
          books: {files: books/, format: lines}
        jobs:
          regions: {kind: tally, dataset: sales, by: [region], sum: [amount], plot: false}
          ids: {kind: tally, dataset: sales, by: [id], plot: false}
          orders: {kind: rows, dataset: sales}
          lines: {kind: mapreduce, dataset: books, map: cat}
          share: {kind: sql, query: "select region, amount / sum(amount) over () as share from regions"}
          cast_keys: {kind: sql, query: "select sum(cast(id as bigint)) as n from ids"}
          cast_cells: {kind: sql, query: "select sum(cast(amount as decimal(18, 2)) * 3) as n from orders"}
          text_cells: {kind: sql, query: "select id || ':' || amount as t from orders where id = '2'"}
          ordered: {kind: sql, query: "select key, value from lines order by value::int desc"}
          average: {kind: sql, query: "select avg(rows) as n from regions"}
          as_text: {kind: sql, query: "select [1, 2] as list, interval 3 day as span"}
    """)  # fmt: skip
    shares = {region: float(share) for region, share in tables["share"]}
    assert shares == pytest.approx({"EMEA": 2 / 203.3, "NA": 201.3 / 203.3})
    assert project.text(job="regions") == "region,rows,amount\nEMEA,1,2\nNA,2,201.30\n"
    assert tables["cast_keys"] == [["6"]]
    assert tables["cast_cells"] == [["609.90"]]
    assert tables["text_cells"] == [["2:2"]]
    assert tables["ordered"] == [["foo", "10"], ["bar", "9"]]
    assert tables["average"] == [["1.5"]]
    assert tables["as_text"] == [["[1, 2]", "3 days"]]


def test_expectations(project):
    project.write("sales.csv", SALES)
    project.write("control.csv", "region,rows,amount\nEMEA,1,2\nNA,2,201.30\n")
    run(project, """
        datasets:
          sales: {files: sales.csv}
        jobs:
          regions: {kind: tally, dataset: sales, by: [region], sum: [amount], expect: control.csv}
          orphans: {kind: sql, query: "select * from regions where region is null", expect: empty}
          keys: {kind: tally, dataset: sales, by: [region], expect: {NA: 2, EMEA: 1}, plot: false}
          one_row: {kind: tally, dataset: sales, where: {region: NA}, sum: [amount], expect: {amount: 201.30}, plot: false}
          so_many: {kind: rows, dataset: sales, expect: {rows: 3}}
    """)  # fmt: skip
    assert project.said.count("the check passed") == 5


def test_profile_and_validate(project):
    project.write("prices/a.csv", "zip,price\n01234,1.50\n12345,2\n")
    project.write("prices/b.csv", "zip,price\n99999,\n")
    project.write("sales.csv", SALES + "3,APAC,-1\n")
    project.write("regions.csv", "code\nNA\nEMEA\n")
    project.write("config.yaml", dedent("""
        datasets:
          prices: {files: prices/}
          sales: {files: sales.csv}
          regions: {files: regions.csv}
        jobs:
          look: {kind: profile, dataset: prices}
          signoff:
            kind: validate
            dataset: sales
            schema:                       # or a JSON or YAML file
              fields:
                - {name: id, type: integer}
                - {name: region, type: string}
                - {name: amount, type: number, constraints: {minimum: 0}}
              primaryKey: [id]
              foreignKeys: [{fields: [region], reference: {resource: regions, fields: [code]}}]
    """))  # fmt: skip
    assert "signoff" in project.fails()
    assert [row[0] for row in project.rows(job="signoff") if row[-1] == "1"] == [
        "amount",
        "id",
        "region",
    ]
    assert project.text(job="look") == (
        "column,type,files,rows,empty,distinct,min,max,mean,commonest\n"
        "zip,string,2,3,0,3,01234,99999,,01234 (1); 12345 (1); 99999 (1)\n"
        "price,number,2,3,1,2,1.50,2.00,1.75,1.50 (1); 2 (1)\n"
    )


def test_fetching(project, server):
    for stamp in [*(f"20240408-{hour:02}" for hour in range(1, 24)), "20240409-00"]:
        (server.folder / f"pageviews-{stamp}0000.gz").write_bytes(gzip.compress(b"en A 1 0\n"))
    for name in ("sales.csv", "log-20240401.csv", "log-20240402.csv"):
        (server.folder / name).write_text(f"name\n{name}\n")
    tables = run(project, """
        datasets:
          wiki:
            files: data/wiki/
            format: pageviews
            fetch: {url: 'SERVER/pageviews-{time:%Y%m%d-%H}*.gz', from: 2024-04-08, to: 2024-04-08}
          one: {files: one/, fetch: SERVER/sales.csv}
          listed: {files: listed/, fetch: SERVER/log-*.csv}
          dated: {files: dated/, fetch: {url: "SERVER/log-{time:%Y%m%d}.csv", from: 2024-04-02, to: 2024-04-02}}
        jobs:
          hours: {kind: tally, dataset: wiki, every: hour, plot: false}
          of_one: {kind: rows, dataset: one}
          of_listed: {kind: rows, dataset: listed}
          of_dated: {kind: rows, dataset: dated}
    """.replace("SERVER", server.url))  # fmt: skip
    assert [row[0] for row in tables.pop("hours")] == [
        f"2024-04-08T{hour:02}:00:00+00:00" for hour in range(24)
    ]
    assert tables == {
        "of_one": [["sales.csv"]],
        "of_listed": [["log-20240401.csv"], ["log-20240402.csv"]],
        "of_dated": [["log-20240402.csv"]],
    }


@pytest.mark.parametrize(
    "snippet",
    [
        "cluster: {cores_per_job: 8, max_cores: 64}",
        "scratch: {dir: /local/$USER, budget_mb: 50000}",
        "spark: {nodes: 2}",
        'spark: {master: "spark://host:7077"}',
        "datasets: {wiki: {files: data/wiki/, format: pageviews, fetch: {from: 2024-04-01, to: 2024-04-30}}}",
        "datasets: {sales: {files: data/, fetch: 's3://bucket/**/*.parquet', format: parquet}}",
    ],
)
def test_settings_that_need_a_cluster_or_a_remote_server_are_accepted(project, snippet):
    """These are only read: running them would reach beyond this machine."""
    path = project.write("config.yaml", snippet + "\njobs: {j: {kind: sql, query: select 1}}\n")
    assert snippet.partition(":")[0] in validate(read_config(path)).model_fields_set
