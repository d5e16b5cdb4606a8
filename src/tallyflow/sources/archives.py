"""Lists the members of a zip or tar file. A member's name is only ever shown, never opened."""

import errno
import io
import re
import struct
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tallyflow.errors import DamagedError, TallyError, UnavailableError
from tallyflow.sources import signatures
from tallyflow.sources.inflate import CORRUPT
from tallyflow.sources.input_file import ArchiveMember, InputFile
from tallyflow.sources.locations import Location, open_location, read_range
from tallyflow.sources.members import METHODS, ForwardReader
from tallyflow.sources.walk import LEFTOVER
from tallyflow.store.records import read_record, write_record

ARCHIVE_NAME = re.compile(r"\.(zip|tgz|tbz2?|txz|tzst|tar(\.(gz|bz2|xz|zst))?)\Z", re.IGNORECASE)
MOST_MEMBERS = 100_000
LARGEST_INDEX = 32 << 20  # of a zip's directory, or of a tar's extended header
TOO_MANY = f"an archive of more than {MOST_MEMBERS:,} members, the limit. Pack it as several."
WORKBOOK_PARTS = ("xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml")
UTF8_FLAG, UNICODE_PATH_FIELD = 0x800, 0x7075
UNREADABLE = (*CORRUPT, zipfile.BadZipFile, tarfile.TarError, struct.error, ValueError)


class ArchiveEntry(NamedTuple):
    """Describes one member in an archive's listing, with the reason if it cannot be read."""

    name: str
    member: ArchiveMember
    damage: str = ""


class Archives:
    """Lists the members of archives.

    The lists of tars are kept in `cache`, since listing a compressed tar inflates all of it. So are
    the lists of zips on S3, where each look is a request.
    """

    def __init__(self, root: Path, cache: Path | None = None, inflating: bool = True) -> None:
        self.root, self.cache, self.inflating = root, cache, inflating

    def inputs(self, file: InputFile) -> list[InputFile]:
        """Return the members of `file`, or itself if it is no archive, damaged or unlisted."""
        if not ARCHIVE_NAME.search(file.path):
            return [file]
        try:
            entries = self._entries(file)
            if entries is None:
                return [file]
            return _as_inputs(file, entries)
        except UnavailableError as error:  # on S3, and no sign of damage
            raise TallyError(f"{file.path}: {error}") from None
        except (DamagedError, EOFError, NotImplementedError, *UNREADABLE) as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                return [file]  # the scan names the cause, and tries again next time
            return [file._replace(damage=_damage_message(error))]

    def _entries(self, file: InputFile) -> list[ArchiveEntry] | None:
        """Return the archive's entries, or None if that needs inflating and `inflating` is off."""
        cache_file = self.cache / file.id if self.cache else None
        with suppress(OSError):
            if cache_file and (stored := read_record(cache_file)) is not None:
                cache_file.touch()  # one that is long unused is deleted
                return [
                    ArchiveEntry(name, ArchiveMember(*member), damage)
                    for name, member, damage in stored
                ]
        location = file.location(self.root / file.stored)
        head = read_range(location, 0, signatures.HEAD_SIZE)
        if head.startswith(b"PK") or file.path.lower().endswith(".zip"):
            entries = list(_zip_entries(file, location))
            if not file.is_object:
                return entries
        elif (compressed := bool(signatures.compression_of(head))) and not self.inflating:
            return None
        else:
            entries = _tar_entries(file, location, compressed)
        if cache_file and self.inflating:
            write_record(cache_file, entries)
        return entries


def _damage_message(error: BaseException) -> str:
    if isinstance(error, DamagedError):
        return str(error)
    cut = isinstance(error, EOFError) or "unexpected end" in str(error)
    cause = (
        "truncated: the archive ends early" if cut else f"a truncated or corrupt archive ({error})"
    )
    return f"{cause}. Fetch the file again."


def _as_inputs(file: InputFile, entries: list[ArchiveEntry]) -> list[InputFile]:
    named = [
        ("/".join(parts), entry) for entry in entries if (parts := _data_path_parts(entry.name))
    ]
    if not named:
        raise DamagedError("an archive without a data file. Fetch it again.")
    counts, total = Counter(name for name, _ in named), sum(e.member.length for e in entries) or 1
    inputs = {}
    for name, (_, member, damage) in named:
        if counts[name] > 1:
            damage = "its archive holds two members of this name. Pack it again, with one."
        size = member.end - member.start
        size = size * file.size // total if member.packing == "stream" else size
        path = f"{file.path}/{name}"
        inputs[name] = file._replace(
            path=path, id=file.id_of_part(name), size=size, member=member, damage=damage, inode=0
        )
    return list(inputs.values())


def _data_path_parts(name: str) -> list[str]:
    """Split a member's name into parts. Return none for hidden files and tools' leftovers."""
    parts = [part for part in re.split(r"[/\\]", name) if part not in ("", ".")]
    hidden = (
        p == "__MACOSX" or (p[0] == "." and p != "..") or LEFTOVER.fullmatch(p) for p in parts
    )
    return [] if any(hidden) else parts


class _SizeLimitedFile(io.BufferedReader):
    """Refuses a read past LARGEST_INDEX, since zipfile reads a whole directory at once."""

    def read(self, size: int | None = -1) -> Any:
        if size and size > LARGEST_INDEX:
            raise DamagedError(TOO_MANY)
        return super().read(size)


def _zip_entries(file: InputFile, location: Location) -> Iterator[ArchiveEntry]:
    with _SizeLimitedFile(open_location(location).detach()) as raw, zipfile.ZipFile(raw) as archive:
        infos = sorted(archive.infolist(), key=lambda info: info.header_offset)
    if len(infos) > MOST_MEMBERS:
        raise DamagedError(TOO_MANY)
    if any(info.filename in WORKBOOK_PARTS for info in infos):
        raise DamagedError(f"{signatures.WORKBOOK}; or leave it out with `exclude`.")
    ends = [*(info.header_offset for info in infos[1:]), archive.start_dir]
    for info, end in zip(infos, ends, strict=False):
        if info.header_offset < 0 or info.header_offset + info.compress_size >= end:
            raise zipfile.BadZipFile("its members overlap")
        damage = ""
        if info.flag_bits & 1:
            damage = "encrypted. Unpack it with its password."
        elif info.compress_type not in METHODS:
            damage = "packed by a method that cannot be read, such as Deflate64. Pack it with zip."
        elif info.external_attr >> 28 == 0o12:
            damage = "a link, not a file. Leave it out with `exclude`."
        packed = info.compress_type, info.compress_size, info.CRC
        member = ArchiveMember(
            file.path, file.size, "zip", info.header_offset, end, info.file_size, *packed
        )
        name = _zip_name(info)
        if not name.endswith(("/", "\\")):
            yield ArchiveEntry(name, member, damage)


def _zip_name(info: zipfile.ZipInfo) -> str:
    """Return a member's name. zipfile takes it for cp437 unless it is flagged as UTF-8."""
    if info.flag_bits & UTF8_FLAG:
        return info.filename
    stored, extra = info.orig_filename.encode("cp437"), info.extra
    spelling = stored  # `zip` and macOS write UTF-8 without the flag
    while len(extra) >= 4:
        tag, size = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        if tag == UNICODE_PATH_FIELD and field[:5] == struct.pack("<BI", 1, zlib.crc32(stored)):
            spelling = field[5:] or stored
    try:
        return spelling.decode().partition("\0")[0]
    except UnicodeDecodeError:
        return info.filename


class _TarHeaderReader(ForwardReader):
    """Remembers what tarfile read last, since tarfile stops silently at a bad header."""

    last = b""

    def read(self, size: int) -> bytes:
        if size > LARGEST_INDEX:
            raise tarfile.ReadError("a header is too long")
        self.last = super().read(size)
        return self.last


def _tar_entries(file: InputFile, location: Location, compressed: bool) -> list[ArchiveEntry]:
    entries, by_name = [], dict[str, ArchiveMember]()
    with (
        _TarHeaderReader(location) as stream,
        tarfile.open(fileobj=stream, mode="r:") as archive,  # type: ignore[call-overload]
    ):
        for number, info in enumerate(archive):
            if number >= MOST_MEMBERS:
                raise DamagedError(TOO_MANY)
            span = info.offset_data, info.offset_data + info.size, info.size
            member = ArchiveMember(file.path, file.size, "stream" if compressed else "tar", *span)
            if info.isreg() and not info.issparse():
                entries.append(ArchiveEntry(info.name, by_name.setdefault(info.name, member)))
            elif info.islnk() and info.linkname in by_name:
                entries.append(ArchiveEntry(info.name, by_name[info.linkname]))
            elif not info.isdir():
                cure = "Leave it out with `exclude`, or pack it with `tar -h` and without -S."
                entries.append(ArchiveEntry(info.name, member, f"a link or a special file. {cure}"))
        rest = stream.last
        if len(rest) < tarfile.BLOCKSIZE:
            raise EOFError
        while rest:  # to the very end, which also checks a compression's checksum
            if rest.strip(b"\0"):
                raise tarfile.ReadError("a header is spoilt, or a second archive follows")
            rest = stream.read(1 << 20)
    return entries
