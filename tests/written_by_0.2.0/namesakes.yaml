datasets:
  input:
    files: [people.csv]
    columns: [first, last, phone, zip]
    derive: {region: 'left(zip, 1)'}
jobs:
  namesakes:
    kind: collisions
    same: [first, last]
    by: [region]
    engine: local
    dataset: input
