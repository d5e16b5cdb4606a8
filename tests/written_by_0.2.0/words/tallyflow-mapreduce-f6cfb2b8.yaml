# Written by `tallyflow mapreduce`. Edit it at will, then: tallyflow run tallyflow-mapreduce-f6cfb2b8.yaml
# Once edited it is never overwritten. Checksum: e674eb8b9fa103c4c53af965
datasets:
  input:
    files: [a.txt]
    format: lines
    exclude: [words/out]
jobs:
  mapreduce_f6cfb2b8: {kind: mapreduce, map: tr ' ' '\n', reduce: uniq -c, dataset: input}
