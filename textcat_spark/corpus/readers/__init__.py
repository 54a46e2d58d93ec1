"""A file for each format. To add a format of many records in a file, subclass `DataFile` and list it in FORMATS."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from textcat_spark.corpus.guess.columns import NoRows
from textcat_spark.corpus.readers import arff, delimited, fasttext, json, workbook
from textcat_spark.corpus.readers.data_file import SAMPLE_LINES, DataFile
from textcat_spark.corpus.request import Request
from textcat_spark.errors import UserError
from textcat_spark.storage.decoding import CHUNK_BYTES
from textcat_spark.storage.files import File, reading


class Format(NamedTuple):
    open: Callable[[File, Request, bytes], DataFile | None]  # given the file's first lines, in UTF-8
    suffixes: str = ""
    looks_like: Callable[[bytes], object] = lambda head: False
    is_text: bool = True


# By the names that --format takes. A file that none of them claims is delimited text or plain lines.
FORMATS = {
    "lines": Format(delimited.open_lines),
    "csv": Format(partial(delimited.open_delimited, format="csv"), "csv"),
    "tsv": Format(partial(delimited.open_delimited, format="tsv"), "tsv tab"),
    "json": Format(json.open_json, "json jsonl ndjson", json.START.match),
    "arff": Format(arff.open_arff, "arff", arff.START.match),
    "fasttext": Format(fasttext.open_fasttext, "", fasttext.is_fasttext),
    "xlsx": Format(workbook.open_workbook, "xlsx xlsm xlsb xls ods", is_text=False),
}
FORMAT_OF_SUFFIX = {suffix: name for name, format in FORMATS.items() for suffix in format.suffixes.split()}
# Formats that are refused by name: their suffixes, how they start, and a way to convert them.
UNREAD = {
    "XML": ("xml sgml sgm rss", rb"\s*<\?xml|\s*(<[A-Za-z!][^\n]*>\s*\n\s*){2}<[^\n]*>\s*(\n|$)", "pandas.read_xml"),
    "HTML": ("html htm", rb"(?i)\s*<(!doctype )?html", "pandas.read_html"),
    "YAML": ("yaml yml", None, "PyYAML"),
    "SQL": ("sql", None, "its database"),
    "SQLite": ("sqlite sqlite3", rb"SQLite format 3", "pandas.read_sql"),
    "Avro": ("avro", rb"Obj\x01", "Spark's Avro reader"),
    "Arrow": ("arrow feather", rb"ARROW1", "pyarrow"),
    "pickle": ("pkl pickle", None, "pandas.read_pickle"),
    "SPSS, Stata or R": ("sav dta rds rda rdata", None, "its own program"),
    "a mailbox": ("mbox pst msg", None, "Python's mailbox or the mail program"),
    "PDF, which is not text": ("pdf", rb"%PDF-", "pdftotext"),
    "a word processor's format": ("doc docx odt rtf wps", rb"\{\\rtf", "pandoc"),
    "an archive or compression": ("rar 7z lz4 snappy br", None, "the tool that packed it"),
}
MAX_HEAD_BYTES = 4 << 20


def open_data_file(file: File, request: Request) -> DataFile | None:
    """Find the format, the encoding and the columns from the start of the file. None if it is empty."""
    try:
        return _open(file, request)
    except NoRows:  # such as a part of an export that got only the header
        return None


def _open(file: File, request: Request) -> DataFile | None:
    settings, decoder = request.settings, request.decoder
    name = settings.format or FORMAT_OF_SUFFIX.get(file.suffix)
    if name and not FORMATS[name].is_text:
        return FORMATS[name].open(file, request, b"")
    with reading(file):
        with file.location.open() as stored, file.content(stored) as stream:
            start, is_packed = stream.read(CHUNK_BYTES) + stream.readline(CHUNK_BYTES), stream is not stored
        if not settings.format:
            _check_format(file, start)
        if not start.isascii() or b"\0" in start[:2]:
            decoder = replace(decoder, encoding=decoder.detect(start))
        with file.open() as stream:
            head = _head(decoder.utf8_chunks(stream))
        start = head[:4096]
        if sum(byte < 9 and byte != 1 for byte in start) > len(start) / 10 or start.startswith((b"%PDF", b"PK\3\4")):
            raise UserError(
                f"it is not text in {decoder.encoding or 'utf-8'}. Give its --format or --encoding, or convert it."
            )
    if not name and not settings.separator:
        name = next((name for name, format in FORMATS.items() if format.looks_like(head)), None)
    open_file = FORMATS[name].open if name else delimited.open_table_or_lines
    table = open_file(file, replace(request, decoder=decoder), head) if head.strip() else None
    return table and replace(table, is_packed=is_packed)


def _check_format(file: File, start: bytes) -> None:
    named = [name for name, (suffixes, _, _) in UNREAD.items() if file.suffix in suffixes.split()]
    start = start.removeprefix(b"\xef\xbb\xbf")
    for name in named + [name for name, (_, magic, _) in UNREAD.items() if magic and re.match(magic, start)]:
        raise UserError(
            f"it is {name}, which cannot be read here. Convert it to CSV, JSON Lines, parquet or plain text, as with "
            f"{UNREAD[name][2]}; or give --format if it is one of those, or --format folder if it is one document."
        )


def _head(chunks: Iterator[bytes]) -> bytes:
    """The first whole lines."""
    head = b""
    for chunk in chunks:
        if head.count(b"\n") >= SAMPLE_LINES or len(head) >= MAX_HEAD_BYTES:
            return head[: head.rfind(b"\n") + 1] or head
        head += chunk
    return head
