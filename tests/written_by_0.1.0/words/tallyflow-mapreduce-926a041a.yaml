# Written by `tallyflow mapreduce`. Edit it at will, then: tallyflow run tallyflow-mapreduce-926a041a.yaml
# Once edited it is never overwritten. Checksum: 2d240d4899a5cdc6772a5d22
datasets:
  input:
    files: [a.txt]
    format: lines
    exclude: [/project/words/out]
jobs:
  mapreduce_926a041a: {kind: mapreduce, map: tr ' ' '\n', reduce: uniq -c, dataset: input}
