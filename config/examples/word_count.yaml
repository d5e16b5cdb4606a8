# Word count, and a second job that reads the first one's output.
datasets:
  books: {files: books/, format: lines}

jobs:
  words:
    kind: mapreduce
    dataset: books
    map: tr '[:blank:]' '\n'
    reduce: uniq -c
    partitions: 2
  commonest:
    kind: mapreduce
    dataset: words
    map: awk 'NF == 2'
    reduce: sort -rn | head -10
