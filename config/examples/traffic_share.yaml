# A page's share of all traffic: two tallies from one reading, joined by SQL.
datasets:
  wiki: {files: data/wikistats/, format: wikistats, stamp: end}

jobs:
  page:
    kind: tally
    dataset: wiki
    where: {language: en, title: Barack_Obama}
    every: hour
    sum: [hits]
  everything: {kind: tally, dataset: wiki, every: hour, sum: [hits]}
  share:
    kind: sql
    query: |
      select time, round(1e6 * coalesce(page.hits, 0) / everything.hits, 3) as hits_per_million
      from everything left join page using (time)
      order by time
    plot: {label: hits per million}
