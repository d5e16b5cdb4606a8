"""Runs an Aggregate: chooses, for each file, between the kernels and DuckDB."""

from functools import cached_property
from pathlib import Path

from tallyflow.plan.aggregates import STATES
from tallyflow.plan.nodes import Aggregate, ColumnRef, RowValue
from tallyflow.plan.scan import Scan
from tallyflow.scan.columns import Columns
from tallyflow.scan.kernel_groups import KernelGroups
from tallyflow.scan.row_sink import Aggregator, RowCollector
from tallyflow.scan.sink import Destination
from tallyflow.scan.sql_aggregator import SqlAggregator
from tallyflow.scan.sql_groups import SqlGroups
from tallyflow.values.assumptions import Types


def collector(scan: Scan, root: Path) -> RowCollector:
    return AggregateCollector(scan, root)


class AggregateCollector(RowCollector):
    """Runs an Aggregate on each file, in the kernels where they can and otherwise in DuckDB."""

    def __init__(self, scan: Scan, root: Path) -> None:
        super().__init__(scan, root, self._aggregator)
        assert isinstance(scan.output, Aggregate)
        self.output = scan.output

    @cached_property
    def groups(self) -> SqlGroups:
        """Return the compiler of DuckDB's grouping queries. It is made late, since a tally needs none."""
        return SqlGroups(self.output, self.query.columns, self.scan.zone)

    def _aggregator(self, destination: Destination) -> Aggregator:
        if fits_the_kernels(self.output, self.query.columns, destination.guess):
            return KernelGroups(self.output, self.scan.zone, destination)
        return SqlAggregator(self.groups, destination)


def fits_the_kernels(output: Aggregate, columns: Columns, guess: Types) -> bool:
    """Tell whether the kernels can group: keys must be columns, and operands untyped or exact numbers."""

    def is_untyped(value: RowValue) -> bool:
        return isinstance(value, ColumnRef) and value.form != "typed"

    def holds_exact_numbers(value: RowValue) -> bool:
        if not isinstance(value, ColumnRef) or (ref := columns.ref(value.name)).is_added:
            return False
        return ref.key in guess and guess[ref.key].family == "number"

    operands = [state.operand for state in output.states if state.operand]
    return (
        not output.picks
        and all(isinstance(key, ColumnRef) for key in output.keys)
        and all(
            STATES[state.function].has_kernel and not state.condition for state in output.states
        )
        and all(is_untyped(operand) or holds_exact_numbers(operand) for operand in operands)
        and all(is_untyped(value.operand) for value in output.values)
    )
