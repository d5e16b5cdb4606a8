# A month of Wikipedia traffic, by hour. Each file is read once, so it is read in place.
datasets:
  wiki:
    files: data/wikistats/
    format: wikistats
    stamp: end        # these stamps mark the end of their hour
    stage: false

jobs:
  obama:
    kind: tally
    dataset: wiki
    where: &about_obama {language: en, title: {contains: Barack_Obama}}
    every: hour
    timezone: America/New_York
    sum: [hits]
    plot:
      title: English Wikipedia pages about Barack Obama
      zoom: [2008-11-03, 2008-11-05]
      mark: {"2008-11-04 23:00": Result announced}
  obama_rows: {kind: rows, dataset: wiki, where: *about_obama}
