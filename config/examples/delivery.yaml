# Does a delivery add up? The run fails unless every file, row and total is as the sender claims.
datasets:
  sales:
    files: delivery/*.csv.gz
    manifest: delivery/SHA256SUMS

jobs:
  regions:
    kind: tally
    dataset: sales
    by: [region]
    sum: [amount]
    expect: delivery/control.csv      # region,rows,amount
