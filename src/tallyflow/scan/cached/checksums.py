"""Checks just those bytes of a Parquet part that are about to be read."""

import os

import pyarrow.parquet as pq
from isal.isal_zlib import crc32

ENDING = 8  # bytes: the length of the metadata, and the format's mark


def footer_checksum(descriptor: int, size: int) -> int:
    length = int.from_bytes(os.pread(descriptor, ENDING // 2, size - ENDING), "little") + ENDING
    return crc32(os.pread(descriptor, min(length, size), max(size - length, 0)))


def chunk_checksum(descriptor: int, chunk: pq.ColumnChunkMetaData) -> int:
    start = chunk.dictionary_page_offset if chunk.has_dictionary_page else chunk.data_page_offset
    return crc32(os.pread(descriptor, chunk.total_compressed_size, start))
