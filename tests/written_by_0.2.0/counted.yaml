datasets:
  input:
    files: [a.txt]
    format: lines
    exclude: [words2/out]
jobs:
  counted: {kind: mapreduce, map: tr ' ' '\n', reduce: uniq -c, dataset: input}
