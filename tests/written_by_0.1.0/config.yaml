datasets:
  d: {files: "sales*.csv"}
jobs:
  j: {kind: tally, dataset: d, by: [region], sum: [amount], plot: false}
