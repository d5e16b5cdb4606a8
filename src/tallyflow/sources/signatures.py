"""Tells from a file's name and first bytes how it is compressed, and whether it is text at all."""

import codecs
import re
import tarfile

from tallyflow.errors import WrongSettingError

HEAD_SIZE = 4096
COMPRESSIONS = {
    "gz": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # the second is a skippable frame
}
ARCHIVE = (
    "an archive that cannot be read in place. Unpack it, unless it is a zip or tar file that lies "
    "in no other and needs only its name's ending"
)
WORKBOOK = "a workbook, not text. Read it with `format: excel`, or save its sheet as CSV"
PARQUET = rb"PAR1\x15"
COMPRESSED = "compressed in a way that cannot be read. Recompress it with gzip, bzip2, xz or zstd"
BINARY_TABLE = "a binary table or database, not text. Export it as CSV"
STATISTICS = "{} file, not text. Export it as CSV or Parquet"
FOREIGN_NAMES = {
    r"\.(xls[xmb]|ods|numbers)": WORKBOOK,
    r"\.(zip|7z|rar|cpio|tgz|tbz2?|txz|tzst|tar(\.(gz|bz2|xz|zst))?)": ARCHIVE,
    r"\.(br|lz4|lzma|lzo|snappy|deflate|lzo_deflate|zlib)": COMPRESSED,
    r"\.(_COPYING_|crdownload)": "a copy that has not finished. Run again once it is whole",
}
FOREIGN_HEADS = {
    rb"PK(\x03\x04|\x05\x06|\x07\x08)|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|!<arch>\n|MSCF\0\0\0\0"
    rb"|07070[127][0-9A-Fa-f]{70,104}[^\0\n]+\0": ARCHIVE,
    # lz4 (two kinds), compress, lzip, lzop, snappy (two kinds), lzma, zlib
    rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18|\x1f\x9d|LZIP\x01|\x89LZO\0|\xff\x06\0\0sNaPpY|\x82SNAPPY"
    rb"|\x5d\0\0[\0\x01\x02\x04\x08\x10\x20\x40\x80][\0-\x04]"
    rb"|\x78[\x01\x9c\xda].{0,200}[\0-\x08]": COMPRESSED,
    PARQUET: "a Parquet file. Set the dataset's `format: parquet`",
    rb"\0{12}\xc2\xea\x81[\x60\x63]\xb3\x14\x11\xcf"
    rb"|HEADER RECORD\*{7}LIB": STATISTICS.format("a SAS"),
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0": STATISTICS.format("a Stata"),
    rb"\$FL[23]@\(#\)|.{40}ASCII SPSS PORT FILE": STATISTICS.format("an SPSS"),
    # ORC, Avro, SequenceFile, Arrow, SQLite, HDF5, old Excel
    rb"ORC[\0-\x08\x11]|Obj\x01|SEQ[\x04-\x06]|ARROW1\0|SQLite format 3\0|\x89HDF"
    rb"|\xd0\xcf\x11\xe0": BINARY_TABLE,
    b"|".join(COMPRESSIONS.values()): "compressed twice. Decompress it once",
    rb"version https://git-lfs\.github\.com/spec/": "a Git LFS pointer. Run `git lfs pull`",
}
MARKS = {  # the longer first, since UTF-32's starts with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
PROLOGUE = re.compile(rb"(?:\s|<!--.*?-->)*", re.DOTALL)
HTML_TAG = re.compile(rb"(?i)<(?:!doctype html|html|head|body|meta|style|table|div|tr)[\s>]")
# The last is a web page that Excel has saved as one file.
DOCUMENT_START = re.compile(rb"(?is)<\?xml\s|<!doctype\s|<html[\s>]|MIME-Version:.*<(html|table)")
NESTED_TAG = re.compile(rb"<[A-Za-z][\w:.-]*(?:\s[^<>]*)?>(?: *[\r\n]\s*| *)<")
CONTROLS = re.compile(r"[\0-\x06\x0e-\x19]")


def compression_of(head: bytes) -> str | None:
    return next((name for name, start in COMPRESSIONS.items() if re.match(start, head)), None)


def is_workbook_content(head: bytes) -> bool:
    """Tell whether the file starts as a zip archive, or as an old or encrypted workbook."""
    return head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0"))


def refuse_foreign_name(path: str) -> None:
    """Raise if the file's name shows a format that cannot be read."""
    for ending, what in FOREIGN_NAMES.items():
        if re.search(ending + r"\Z", path, re.IGNORECASE):
            raise WrongSettingError(f"by its name, {what}; or leave it out with `exclude`.")


def refuse_foreign_content(head: bytes) -> None:
    """Raise if the file's first bytes show a format that cannot be read as text."""
    formats = (what for start, what in FOREIGN_HEADS.items() if re.match(start, head, re.DOTALL))
    if head.startswith(b"PK") and re.search(rb"\[Content_Types]\.xml|xl/|opendocument", head):
        raise WrongSettingError(f"{WORKBOOK}; or leave it out with `exclude`.")
    what = ARCHIVE if _is_tar(head) else next(formats, None)
    if what:
        raise WrongSettingError(f"{what}; or leave it out with `exclude`.")


def refuse_markup(head: bytes, has_header: bool) -> None:
    """Raise if text that is to be read as CSV is HTML or XML. Without a header, a cell may open with tags."""
    text = PROLOGUE.sub(b"", head, count=1)
    if DOCUMENT_START.match(text) or (has_header and NESTED_TAG.match(text)):
        is_html = HTML_TAG.match(text) or re.search(rb"(?i)<html[\s>]|^MIME", text)
        raise WrongSettingError(
            f"{'HTML' if is_html else 'XML'}, not CSV or a workbook. If it holds a table, open it in "
            "a spreadsheet program and save it as xlsx or CSV. If it is an error page, fetch the "
            "file again; or leave it out with `exclude`."
        )


def _is_tar(head: bytes) -> bool:
    """Recognise a tar by its header's checksum, since old archives have no signature."""
    if b"\0" not in head[: tarfile.BLOCKSIZE]:  # which pads a header's fields
        return False
    try:
        tarfile.TarInfo.frombuf(head[: tarfile.BLOCKSIZE], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def wide_encoding(head: bytes) -> str | None:
    """Return the form of UTF-16 or UTF-32 that `head` is in, if any."""
    if b"\0" not in head:
        return None
    for mark, encoding in MARKS.items():
        if head.startswith(mark):
            return encoding
    return next((encoding for encoding in MARKS.values() if _reads_as(head, encoding)), None)


def _reads_as(head: bytes, encoding: str) -> bool:
    try:
        text = codecs.getincrementaldecoder(encoding)().decode(head)
    except UnicodeError:
        return False
    mostly_ascii = 2 * len(text.encode("ascii", "ignore")) > len(text)
    # In other scripts, the line ends tell: in narrow text, few of them lie beside a NUL.
    wide_line_ends = head.count(0) > 1 and 2 * text.count("\n") > head.count(b"\n")
    return (mostly_ascii or wide_line_ends) and not CONTROLS.search(text)
