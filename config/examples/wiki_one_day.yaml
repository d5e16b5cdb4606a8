# One day of Wikipedia traffic, by hour of day. A day is small enough to copy to local disk first.
datasets:
  wiki:
    files: data/wikistats/
    format: wikistats
    stamp: end        # these stamps mark the end of their hour
    stage: true

jobs:
  obama_day:
    kind: tally
    dataset: wiki
    where:
      language: en
      title: {contains: Barack_Obama}
      time: {min: 2008-11-04, max: 2008-11-04}
    every: hour_of_day
    timezone: America/New_York
    sum: [hits]
    plot: {title: "Pages about Barack Obama on November 4, 2008"}
