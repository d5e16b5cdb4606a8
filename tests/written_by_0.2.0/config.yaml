datasets:
  sales: {files: sales*.csv, derive: {cents: "cast(amount as decimal(18, 2)) * 100"}}
jobs:
  j: {kind: tally, dataset: sales, by: [region], sum: [amount, cents], plot: false}
  large: {kind: rows, dataset: sales, where: {amount: {min: 2}}, select: [id, amount]}
  look: {kind: profile, dataset: sales}
  valid:
    kind: validate
    dataset: sales
    schema: {fields: [{name: id, type: integer}], primaryKey: id, fieldsMatch: subset}
  total: {kind: sql, query: select sum(amount) as amount from j}
