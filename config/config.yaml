# The demo, which runs when no other config is given. Its data is synthetic.
# Every key is explained in README.md beside this file.
demo: true
title: The tallyflow demo

# With this key, collision jobs run on Spark where Java is found.
spark: {nodes: 1}

datasets:
  wiki:
    files: demo_data/wiki/*.gz
    format: pagecounts
    stage: true
  sales:
    files: demo_data/delivery/*.csv.gz
  people:
    files: demo_data/people.csv
    columns: [first, last, phone, zip]
    derive: {region: "left(zip, 1)"}
  books:
    files: demo_data/text/
    format: lines

jobs:
  demo_obama:
    kind: tally
    title: English Wikipedia pages about Barack Obama
    dataset: wiki
    where: {language: en, title: {contains: Barack_Obama}}
    every: hour
    timezone: America/New_York
    sum: [hits]
    plot:
      zoom: [2008-11-03, 2008-11-05]
      mark: {"2008-11-04 23:00": Result announced}
  demo_peak:
    kind: sql
    title: The five busiest hours
    query: select time, hits from demo_obama order by hits desc limit 5
  demo_valid:
    kind: validate
    title: The delivery against its schema
    description: Every order has an id of its own, a known region and an amount of at most 1,000.
    dataset: sales
    schema:
      fields:
        - {name: id, type: integer}
        - {name: customer, type: string, constraints: {required: true}}
        - {name: region, type: string, constraints: {enum: [APAC, EMEA, LATAM, NA]}}
        - {name: amount, type: number, constraints: {minimum: 0, maximum: 1000}}
      primaryKey: id
  demo_delivery:
    kind: tally
    title: The delivery against the sender's totals
    dataset: sales
    by: [region]
    sum: [amount]
    expect: demo_data/control.csv
  demo_shares:
    kind: sql
    title: Each region's share of the delivery
    query: >
      select region, count(distinct customer) as customers, median(amount) as median_order,
             round(100 * sum(amount) / sum(sum(amount)) over (), 1) as percent
      from sales group by region order by percent desc
  demo_namesakes:
    kind: collisions
    title: People who share a name within a region
    dataset: people
    same: [first, last]
    by: [region]
  demo_words:
    kind: mapreduce
    title: Word counts
    dataset: books
    map: tr '[:blank:]' '\n'
    reduce: uniq -c
    partitions: 2
