"""Groups a file's rows in the kernels, by the text of their keys. Each thread has groups of its own."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from tallyflow.kernels.codes import INTEGER_BYTES, NO_TIME, Integers, Offsets
from tallyflow.kernels.keys import integers_as_key, integers_of_key, join_key
from tallyflow.kernels.numbers import Numbers
from tallyflow.kernels.text import Text
from tallyflow.plan.nodes import Aggregate, ColumnRef
from tallyflow.scan.block_sql import table_of
from tallyflow.scan.kernel_states import Scale, states_by_column, stored_numbers
from tallyflow.scan.parts import PartWriter, joined
from tallyflow.scan.row_sink import Aggregator
from tallyflow.scan.selection import Selection
from tallyflow.scan.sink import Destination
from tallyflow.scan.sql_groups import combined
from tallyflow.scan.stored_cells import cell_arrays, has_own_text, stored_column_type
from tallyflow.shuffle.entries import Accumulator
from tallyflow.store.partials import Partial
from tallyflow.values.typed_arrays import fixed_array
from tallyflow.values.zones import SECOND

# Since 1980 every zone has been a whole number of quarter hours from UTC, so times can be stored
# by the quarter hour and still be put into the buckets of any zone.
TIME_STEPS = {"quarter hour": 2 * 900 * SECOND, "minute": 2 * 60 * SECOND}
YEAR_1980 = 2 * 315_532_800 * SECOND
FEW_ROWS_A_KEY = 1.2  # below this, grouping costs a scan more than it spares the Finish
UNGROUPED_ROWS = 1 << 21  # after these, grouping gets another try


class HeldGroups(Accumulator):
    """Holds one thread's groups of one stored table, and the key cells of each group's first row."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.cells: list[pa.Table] = []
        self.described = 0  # the groups that have cells

    def first_rows(self, groups: Offsets) -> Integers:
        """Return a row of each group that is new since the last call."""
        known, self.described = self.described, self.groups.count
        return self.groups.first_rows(groups, known)


class KernelGroups(Aggregator):
    """Stores one file's groups. Its facts have the scale of each state that is a number."""

    def __init__(self, output: Aggregate, zone: str, destination: Destination) -> None:
        self.output, self.zone, self.is_sample = output, zone, destination.is_sample
        self.keys = [key for key in dict.fromkeys(output.keys) if isinstance(key, ColumnRef)]
        self.values = [v.operand for v in output.values if isinstance(v.operand, ColumnRef)]
        self.columns = states_by_column(output.states)
        self.width = self.columns[-1].end if self.columns else 1
        self.writer = PartWriter(destination, partial(combined, output))
        # By thread and table, so that a sample is stored alike however its blocks were cut.
        self.held: dict[tuple[int, int], HeldGroups] = {}
        self.scales: list[dict[str, Scale]] = []
        self.left_ungrouped = defaultdict[int, int](int)  # rows yet to store so, by thread

    def resume(self, earlier: Partial) -> None:
        self.writer.resume(earlier)
        self.scales = [{n: Scale(*s) for n, s in earlier.states.facts.get("scales", {}).items()}]

    def add(self, turn: int, rows: Selection) -> None:
        for column in self.columns:
            column.reject_unfit(rows)
        times = self._coarse(rows.times()) if self.output.time_step else None
        if not len(rows):
            return
        for ref in (rows.ref(key.name) for key in self.keys if key.form == "typed"):
            stored_column_type(rows, ref)  # which checks the guess, also where no key is new
        self._add_states(rows, times)
        for number, value in enumerate(self.values, 1):
            self._add_values(rows, times, number, value)

    def _add_states(self, rows: Selection, times: Integers | None) -> None:
        held, thread = self._held(0), threading.get_ident()
        if is_ungrouped := self.left_ungrouped[thread] > 0:
            self.left_ungrouped[thread] -= len(rows)
            groups = np.arange(len(rows), dtype=np.uint32)
            table = np.zeros((len(rows), self.width), np.int64)
            table[:, 0] = 1
        else:
            groups, table = self._count(held, rows, times), held.table
            if len(first := held.first_rows(groups)):
                held.cells.append(table_of(self._key_cells(rows, times, first)))
        for column in self.columns:
            column.fold(rows, groups, table)
        if is_ungrouped:
            self.writer.add(table_of(self._key_cells(rows, times, None) | self._states(table)))

    def _count(self, held: HeldGroups, rows: Selection, times: Integers | None) -> Offsets:
        if not self.keys and (times is None or times.min() == times.max()):
            key = Text.of([b""]) if times is None else integers_as_key(times[:1])
            return held.count_one(key, len(rows))
        return held.count(join_key(self._key_texts(rows, times), len(rows)))

    def _add_values(
        self, rows: Selection, times: Integers | None, number: int, value: ColumnRef
    ) -> None:
        if value.form == "number":
            numbers = rows.numbers(value.name).exact(value.name)
            cells = integers_as_key(np.column_stack([numbers.lows, numbers.highs, numbers.places]))
            present = np.flatnonzero(numbers.places >= 0)
        else:
            cells = rows.text(value.name)
            present = np.flatnonzero(cells.filled())
        keys, held = join_key([*self._key_texts(rows, times), cells], len(rows)), self._held(number)
        groups = held.count(keys if len(present) == len(rows) else keys[present])
        if len(first := present[held.first_rows(groups)]):
            text = {} if value.form == "number" else {f"v{number - 1}": cells[first].to_arrow()}
            held.cells.append(table_of(self._key_cells(rows, times, first) | text))

    def _key_texts(self, rows: Selection, times: Integers | None) -> list[Text]:
        texts = [] if times is None else [integers_as_key(times)]
        for key in self.keys:
            ref = rows.ref(key.name)
            has_no_text = ref.is_time and not has_own_text(rows.columns, ref)
            cells = integers_as_key(rows.times(ref)) if has_no_text else rows.written(ref)
            texts.append(rows.as_keys(cells))
        return texts

    def _key_cells(
        self, rows: Selection, times: Integers | None, chosen: Integers | None
    ) -> dict[str, pa.Array]:
        arrays = {}
        if times is not None:
            times = times if chosen is None else times[chosen]
            arrays["t"] = fixed_array(pa.int64(), times, times != NO_TIME)
        for number, key in enumerate(self.keys):
            ref = rows.ref(key.name)
            if key.form == "typed":
                arrays |= cell_arrays(rows, ref, f"k{number}", self.zone, chosen)
                continue
            arrays[f"k{number}"] = rows.text_of(ref, chosen).to_arrow(empty_as_null=True)
        return arrays

    def _coarse(self, times: Integers) -> Integers:
        if len(times) > 1 and times.min() == times.max():  # as in a file of one hour
            return self._coarse(times[:1]).repeat(len(times))
        usual = TIME_STEPS[self.output.time_step or ""]
        if times.min(initial=YEAR_1980) >= YEAR_1980:
            return times // usual * usual + (times & 1)
        step = np.where((times >= YEAR_1980) | (times & 1 == 1), usual, 2 * SECOND)
        return np.where(times == NO_TIME, NO_TIME, times // step * step + (times & 1))

    def _held(self, number: int) -> HeldGroups:
        thread = threading.get_ident()
        held = self.held.get((thread, number))
        if held and held.is_full() and not self.is_sample:
            self._store(held, number)
            if not number and held.table[:, 0].sum() < FEW_ROWS_A_KEY * held.groups.count:
                self.left_ungrouped[thread] = UNGROUPED_ROWS
            held = None
        held = self.held[thread, number] = held or HeldGroups(1 if number else self.width)
        return held

    def _states(self, table: Integers) -> dict[str, pa.Array]:
        states = {"s0": fixed_array(pa.int64(), table[:, 0])}
        for column in self.columns:
            arrays, scales = column.arrays(table)
            states |= arrays
            self.scales.append(scales)
        return states

    def _counted_values(self, keys: Text, table: Integers, number: int) -> dict[str, pa.Array]:
        arrays, value = {f"n{number}": fixed_array(pa.int64(), table[:, 0])}, self.values[number]
        if value.form == "number":
            ends = Text(keys.data, keys.ends - np.uint32(3 * INTEGER_BYTES), keys.ends)
            numbers = Numbers(*(integers_of_key(ends, place) for place in range(3)))
            arrays[f"v{number}"] = stored_numbers(numbers, value.name)[0]
        return arrays

    def _store(self, held: HeldGroups, number: int) -> None:
        keys, table = held.entries()
        if not len(keys):
            return
        arrays = self._counted_values(keys, table, number - 1) if number else self._states(table)
        start = 0
        for cells in joined(held.cells):
            count = len(cells) if cells.columns else len(keys) - start
            columns = [*cells.columns, *(array.slice(start, count) for array in arrays.values())]
            self.writer.add(pa.Table.from_arrays(columns, [*cells.column_names, *arrays]), number)
            start += count

    def finish(self, partial: Partial) -> None:
        for (_, number), held in self.held.items():
            self._store(held, number)
        self.writer.finish(partial)
        partial.states.facts["scales"] = joined_scales(self.scales)


def joined_scales(scales: Sequence[dict[str, Scale]]) -> dict[str, Scale]:
    """Return the scale of each state over all the parts."""
    whole: dict[str, Scale] = {}
    for name, scale in (item for of_part in scales for item in of_part.items()):
        whole[name] = whole.get(name, Scale()).join(Scale(*scale))
    return whole
