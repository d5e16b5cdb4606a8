# Written by `tallyflow collisions`. Edit it at will, then: tallyflow run tallyflow-collisions-dad5db51.yaml
# Once edited it is never overwritten. Checksum: 1408832379d712d842adc04f
datasets:
  input:
    files: [people.csv]
    exclude: [/project/output.csv]
    columns: [first, last, phone, zip]
    derive: {region: 'left(zip, 1)'}
jobs:
  collisions_dad5db51:
    kind: collisions
    same: [first, last]
    by: [region]
    engine: local
    dataset: input
