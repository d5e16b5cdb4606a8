"""From a batch to the rows that a job wants: `derive` and `where`."""
