"""Twelve questions that someone might ask of the `delivery` files, one after another."""

from breadth.shapes import BY_MONTH, BY_MONTH_IN_POLARS, BY_REGION, MONEY, Table, shape

COLUMNS = {
    "id": "bigint",
    "name": "text",
    "day": "date",
    "region": "text",
    "amount": MONEY,
    "items": "bigint",
}
DELIVERY = Table("data", COLUMNS, "headerless")


def question(title, query, **more):
    return shape(title, DELIVERY, query, **more)


QUESTIONS = {
    "q1": question("Rows by region", "select region, count(*) as n from t group by region"),
    "q2": question("Sums by region", BY_REGION),
    "q3": question("Sums by day", "select day, sum(amount) as total from t group by day"),
    "q4": question("Products by month", BY_MONTH, polars=BY_MONTH_IN_POLARS),
    "q5": question(
        "One week",
        """select region, sum(items) as items from t
           where day between date '2024-03-04' and date '2024-03-10' group by region""",
    ),
    "q6": question(
        "The ten most frequent names",
        "select name, count(*) as n from t group by name order by n desc, name limit 10",
    ),
    "q7": question(
        "Large orders",
        "select count(*) as n, avg(items) as items from t where amount > 990 and region = 'EMEA'",
    ),
    "q8": question(
        "Extremes by quantity",
        "select items, min(amount) as least, max(amount) as most from t group by items",
    ),
    "q9": question(
        "The five largest orders",
        "select id, name, amount from t order by amount desc, id limit 5",
    ),
    "q10": question(
        "A range of ids",
        "select count(*) as n, sum(amount) as total from t where id between 5000000 and 6000000",
    ),
    "q11": question(
        "A search in names",
        "select region, count(*) as n from t where name like '%ara%' group by region",
    ),
    "q12": question(
        "Means by region and day",
        "select region, day, avg(amount) as mean from t group by region, day",
    ),
}
