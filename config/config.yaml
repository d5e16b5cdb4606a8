# The demo, which runs when no other config is given. Its data is synthetic.
# Every key is explained in README.md beside this file.
demo: true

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
    dataset: wiki
    where: {language: en, title: {contains: Barack_Obama}}
    every: hour
    timezone: America/New_York
    sum: [hits]
    plot:
      title: English Wikipedia pages about Barack Obama
      zoom: [2008-11-03, 2008-11-05]
      mark: {"2008-11-04 23:00": Result announced}
  demo_peak:
    kind: sql
    query: select time, hits from demo_obama order by hits desc limit 5
  demo_delivery:
    kind: tally
    dataset: sales
    by: [region]
    sum: [amount]
    expect: demo_data/control.csv
  demo_namesakes:
    kind: collisions
    dataset: people
    same: [first, last]
    by: [region]
  demo_words:
    kind: mapreduce
    dataset: books
    map: tr '[:blank:]' '\n'
    reduce: uniq -c
    partitions: 2
