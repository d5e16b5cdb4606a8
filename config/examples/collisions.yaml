# People who share both names with someone else in their region.
datasets:
  people:
    files: data/people.csv
    columns: [first, last, phone, zip]
    derive: {region: "left(zip, 1)"}

jobs:
  namesakes:
    kind: collisions
    dataset: people
    same: [first, last]
    by: [region]
