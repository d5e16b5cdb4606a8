"""Opens the zip file that an xlsx or ods workbook is, and reads its XML in pieces."""

import io
import zipfile
from collections.abc import Iterator

from tallyflow.errors import TallyError
from tallyflow.formats.excel.markup import TOO_LARGE

LARGEST_UNPACKED = 2 * 10**9
READ_SIZE = 1 << 22


def open_archive(workbook: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(workbook))
    if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED:
        raise TallyError(f"over {LARGEST_UNPACKED // 10**9} GB when unpacked, {TOO_LARGE}")
    return archive


def rows_in_pieces(archive: zipfile.ZipFile, part: str, row_end: bytes) -> Iterator[bytes]:
    """Yield a part's text in pieces of whole rows."""
    rest = b""
    with archive.open(part) as stream:
        while more := stream.read(READ_SIZE):
            rows, end, rest = (rest + more).rpartition(row_end)
            yield rows + end
    yield rest
