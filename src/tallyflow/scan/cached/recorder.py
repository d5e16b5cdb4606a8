"""Stores the batches of one file while it is parsed for other scans."""

import secrets
import threading
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from isal import isal_zlib

from tallyflow.config.base import normalize_name
from tallyflow.errors import TallyError
from tallyflow.formats.batch import Batch, TextBatch
from tallyflow.formats.notable_rows import NotableRows, records_to_json
from tallyflow.formats.parser import Parser
from tallyflow.formats.text_file import TextFile
from tallyflow.kernels.text import Text
from tallyflow.plan.column_store import ColumnUse
from tallyflow.scan.cached import encoding
from tallyflow.scan.cached.checksums import chunk_checksum, footer_checksum
from tallyflow.scan.cached.contents import LINE, LINE_TEXT, StoredBlock, StoredFile, layout_of
from tallyflow.scan.cached.survey import NO_ROWS, survey
from tallyflow.scan.parquet_parts import GrowingPart
from tallyflow.store.partials import (
    DRAFT,
    LISTED_REJECTS,
    NotedLines,
    Part,
    Partial,
    Reject,
    States,
)
from tallyflow.values.typed_arrays import fixed_array

MOST_COLUMNS = 40  # of a wider file, only those that scans have asked for are stored
MOST_NAMES = 2000  # in a block of JSON, whose keys are otherwise data
COUNTS = ("read", "empty", "skipped", "skipped_count", "has_open_quote")


def columns_to_store(parser: Parser, asked: Iterable[str], takes_all: bool) -> list[str]:
    """Return the `asked` columns and, if `takes_all` and the file is not very wide, all its others."""
    names = [*parser.computed, *parser.columns]
    if parser.rows_name_columns:  # an object would only repeat its keys' values
        holders = {name.rpartition(".")[0] for name in names}
        names = [name for name in names if name not in holders]
    others = names if takes_all and len(names) <= MOST_COLUMNS else ()
    return list(dict.fromkeys([*asked, *map(parser.locate, others)]))


class Lane:
    """Holds what one thread writes. Fields are only ever added, so that its parts stay few."""

    def __init__(self) -> None:
        self.encodings: dict[str, encoding.Encoding] = {}
        self.fields: dict[str, pa.DataType] = {}
        self.part: GrowingPart | None = None
        self.number = self.groups = 0  # of that part among the file's, and of its row groups


class Recorder:
    """Stores batches from several threads. After any fault it stores nothing, and fails no scan."""

    def __init__(self, use: ColumnUse, file: TextFile, parser: Parser, names: list[str]) -> None:
        self.use, self.store, self.file, self.parser = use, use.columns.store, file, parser
        self.ids = {name: f"c{number}" for number, name in enumerate(names)}
        dataset = use.columns.reading
        self.mark = dataset.decimal_mark or ("," if parser.commas_may_be_decimal else ".")
        self.draft_name = DRAFT + secrets.token_hex(8)
        self.lock, self.lanes = threading.Lock(), dict[int, Lane]()
        self.parts: list[GrowingPart] = []
        self.blocks: dict[int, StoredBlock] = {}  # by turn
        self.notable, self.rejects, self.refused = NotableRows(), list[Reject](), set[str]()
        self.has_given_up = file.beside_the_head() is None
        self.fault: OSError | None = None

    def take(self, turn: int, batch: Batch) -> None:
        assert isinstance(batch, TextBatch)
        if self.has_given_up:
            return
        totals, names = batch.totals_by_form(LISTED_REJECTS), batch.names()
        written = sum(part.draft.size for part in self.parts)
        if totals is None or len(names) > MOST_NAMES or written > self.use.room:
            self.has_given_up = True
            return
        block = self.blocks[turn] = StoredBlock(
            batch.block.first_line,
            len(batch),
            {name: getattr(batch, name) for name in COUNTS},
            batch.rejections.count,
            batch.suspect_count(),
            names,
            list(map(records_to_json, totals)),
        )
        with self.lock:
            self.notable.add(turn, batch, None)
            self.rejects = sorted(self.rejects + batch.rejections.listed)[:LISTED_REJECTS]
        if len(batch):
            lane = self.lanes.setdefault(threading.get_ident(), Lane())
            arrays = self._arrays(lane, batch, block)
            try:
                self._write(lane, arrays, block)
            except OSError as error:
                self.has_given_up, self.fault = True, error

    def _arrays(self, lane: Lane, batch: Batch, block: StoredBlock) -> dict[str, pa.Array]:
        arrays, odd_rows, block.columns = dict[str, pa.Array](), NO_ROWS, {}
        for name, column_id in self.ids.items():
            try:
                cells = batch.column(name, None)
            except TallyError:
                self.refused.add(name)
                continue
            if name not in lane.encodings:
                lane.encodings[name] = encoding.encoding_for(cells, self.mark)
            own, column, cells = encoding.encoded(cells, lane.encodings[name], self.mark)
            if (times := batch.times(name, None)) is not None:
                own[encoding.TIMES_SUFFIX] = fixed_array(pa.int64(), times)
            span, odd = survey(cells, self.mark)
            spelt_span = span and list(map(str, span))
            block.columns[column_id] = column._replace(fields=list(own), span=spelt_span)
            arrays |= {column_id + ending: array for ending, array in own.items()}
            odd_rows = np.union1d(odd_rows, odd) if len(odd) else odd_rows
        lines = batch.lines(np.arange(len(batch), dtype=np.uint32))
        if lines[-1] - lines[0] == len(lines) - 1 and (np.diff(lines) == 1).all():
            block.first_row_line = int(lines[0])
        else:
            arrays[LINE] = fixed_array(pa.int64(), lines.astype(np.int64))
        if len(odd_rows):  # a reject is listed with its whole line
            texts = Text.of(batch.texts(odd_rows.astype(np.uint32)))
            arrays[LINE_TEXT] = encoding.sparse_text(texts, odd_rows, len(batch))
            block.has_line_texts = True
        return arrays

    def _write(self, lane: Lane, arrays: dict[str, pa.Array], block: StoredBlock) -> None:
        if not arrays:
            return
        lane.fields |= {name: array.type for name, array in arrays.items()}
        needless = {name: kind for name, kind in lane.fields.items() if name not in arrays}
        if any(map(pa.types.is_dictionary, needless.values())):  # of a column that was refused
            lane.fields, needless = {name: array.type for name, array in arrays.items()}, {}
        arrays |= {name: encoding.blank(kind, block.rows) for name, kind in needless.items()}
        schema = pa.schema(pa.field(*field, nullable=False) for field in lane.fields.items())
        table = pa.Table.from_arrays([arrays[name] for name in lane.fields], schema=schema)
        if not lane.part or lane.part.schema != schema:
            lane.part = GrowingPart(self.store.draft_part(self.draft_name), table)
            with self.lock:
                lane.number, lane.groups = len(self.parts), 0
                self.parts.append(lane.part)
        lane.part.append(table, as_one_group=True)
        block.part, block.group = lane.number, lane.groups
        lane.groups += 1

    def finish(self, content_hash: str, path: str) -> None:
        """Save the record that makes the parts valid. Without a hash, drop the parts."""
        try:
            if content_hash and not self.has_given_up:
                name = self.use.columns.name(content_hash, path)
                partial, earlier = self._partial(), self.store.load(name)
                self.store.save(partial, name)
                for replaced in earlier.states.parts if earlier else ():
                    (self.store.folder / replaced.name).unlink(missing_ok=True)
        except OSError as error:
            self.fault = error
        for part in self.parts:
            part.draft.path.unlink(missing_ok=True)

    def _partial(self) -> Partial:
        file, parts = self.file, [part.close() for part in self.parts]
        head = self.store.save_part(self.draft_name, 0, isal_zlib.compress(file.head.data, 1))
        blocks = [self.blocks[turn] for turn in sorted(self.blocks)]
        ids = {name: own for name, own in self.ids.items() if name not in self.refused}
        stored = StoredFile(
            layout_of(self.parser),
            list(file.head[1:]),
            file.beside_the_head() or [],
            ids,
            sorted(self.refused),
            sorted(set(map(normalize_name, self.parser.columns)) - set(map(normalize_name, ids))),
            blocks,
            [self._note_checksums(number, part, blocks) for number, part in enumerate(parts)],
            self.notable.to_json(),
            records_to_json(file.footer.dropped if file.footer else []),
            (end := file.end()) and list(end),
        )
        states = States(parts=[head, *parts], facts=stored.to_json())
        lines = NotedLines(self.rejects)
        return Partial(self.draft_name, lines=lines, states=states, opening=file.opening())

    def _note_checksums(self, number: int, part: Part, blocks: list[StoredBlock]) -> int:
        """Give a part's blocks the checksums of their fields, and return that of its metadata."""
        with pa.OSFile(bytes(self.store.folder / part.name)) as stored:
            metadata, descriptor = pq.read_metadata(stored), stored.fileno()
            for block in (block for block in blocks if block.columns and block.part == number):
                chunks = map(metadata.row_group(block.group).column, range(metadata.num_columns))
                block.checksums = {c.path_in_schema: chunk_checksum(descriptor, c) for c in chunks}
            return footer_checksum(descriptor, part.size)
