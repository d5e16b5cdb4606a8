"""A query's side of the scan."""

from functools import partial
from pathlib import Path

from tallyflow.jobs.sql.aggregating import GroupAggregator, GroupQueries
from tallyflow.jobs.sql.extracting import ExtractAggregator
from tallyflow.jobs.sql.outputs import Aggregates, Extract
from tallyflow.plan.scan import Scan
from tallyflow.scan.row_sink import Aggregator, RowCollector
from tallyflow.scan.sink import Destination


def collector(scan: Scan, root: Path) -> RowCollector:
    if isinstance(scan.output, Extract):
        return RowCollector(scan, root, partial(ExtractAggregator, scan.output, scan.zone))

    def new_aggregator(destination: Destination) -> Aggregator:
        return GroupAggregator(queries, destination)

    assert isinstance(scan.output, Aggregates)
    made = RowCollector(scan, root, new_aggregator)
    queries = GroupQueries(scan.output, made.query.columns, scan.zone)
    return made
