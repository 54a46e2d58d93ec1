"""Corpora with a file for each document, in a folder or an archive. The folder that holds a file is its class."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from textcat_spark.corpus import checks
from textcat_spark.corpus.documents import FIELDS, records, undecodable
from textcat_spark.corpus.request import Inventory, Request
from textcat_spark.corpus.storage.decoding import CHUNK_BYTES, decode
from textcat_spark.corpus.storage.files import READ_ERRORS, File, decompressed, members
from textcat_spark.corpus.storage.listing import Listing, shared_depth
from textcat_spark.corpus.work import Chore, Feed, Reading, task_count
from textcat_spark.engine.rdd import Batches, from_frame
from textcat_spark.errors import UserError
from textcat_spark.storage import hadoop
from textcat_spark.storage.locations import LocalPath, Location

T = TypeVar("T")
Content = tuple[str, bytes | str]  # a file's name, and its bytes or the reason why there are none
OPEN_COST = 1024  # opening a file takes about as long as segmenting this many bytes
BINARY = re.compile(
    r"\.(pdf|docx?|xlsx?|pptx?|odt|rtf|jpe?g|png|gif|bmp|webp|tiff?|mp[34]|wav|zip|rar|7z|tar|pkl|npy|parquet)$",
    re.IGNORECASE,
)
SPLIT = re.compile(r"(.*[-_ ])?(train(ing)?|test(ing)?|dev|val|valid(ation)?)([-_ ].*)?|训练集?|测试集?|验证集?", re.I)


@dataclass(frozen=True)
class Decoder:
    """Turns files' contents into records."""

    source: str
    encoding: str | None
    depth: int  # how many folders lie above the class folders
    folder_label: str | None  # for files in no class folder
    needs_labels: bool

    def label(self, name: str) -> str | None:
        folders = name.split("/")[self.depth : -1]
        return folders[0] if folders else self.folder_label

    def records(self, contents: list[Content]) -> pa.RecordBatch:
        decoded = [decode(data, self.encoding) if isinstance(data, bytes) else ("", None) for _, data in contents]
        text = pa.array([text for text, _ in decoded], pa.string())
        unread = pa.array([data if isinstance(data, str) else None for _, data in contents], pa.string())
        return records(
            len(contents),
            source=self.source,
            file=None if self.needs_labels else self.source,
            id=[name for name, _ in contents],
            label=[self.label(name) for name, _ in contents],
            text=text,
            reason=pc.coalesce(unread, undecodable(text)),
            encoding=[encoding if text else None for text, encoding in decoded],
        )


def folder_work(listing: Listing, request: Request, inventory: Inventory) -> list[Reading]:
    if unknown := [name for name in request.keep if name not in FIELDS[:4]]:
        raise UserError(f"{request.source} is a folder of documents, so it has no column {unknown[0]!r} to keep.")
    decoder, files = _decoder(listing, request), listing.files
    size = sum(file.size for file in files)
    inventory.inputs.append({"path": request.source, "format": "folder", "files": len(files), "bytes": size})
    if listing.is_archive:
        return [Archive(listing.root, size, {file.member: file.name for file in files}, decoder)]
    if not isinstance(listing.root, LocalPath):
        return _through_hadoop(listing, decoder)
    return [
        Chore(sum(map(_cost, group)), partial(_read_local, decoder, [(f.name, f.location.path) for f in group]))
        for group in _grouped(files, _cost)
    ]


def _decoder(listing: Listing, request: Request) -> Decoder:
    files = listing.files
    deepest = max(file.name.count("/") for file in files)
    # A stray file beside a wrapping folder must not turn that folder into the only class.
    depth = max(0, min(shared_depth([file for file in files if "/" in file.name]), deepest - 1))
    # As when a shell expands corpus/* to the class folders.
    is_class = deepest == 0 and request.needs_labels and not request.alone
    decoder = Decoder(
        request.source, request.settings.encoding, depth, listing.root.name if is_class else None, request.needs_labels
    )
    if not request.needs_labels:
        return decoder
    classes = sorted({label for file in files if (label := decoder.label(file.name))})
    if not classes:
        raise UserError(
            f"{request.source} has no class folders, so its documents have no labels. Give the folder above "
            "the class folders; or, if these are data files, name one or give --format."
        )
    if sum(bool(SPLIT.fullmatch(name)) for name in classes) >= 2 and request.settings.format != "folder":
        raise UserError(
            f"The folders in {request.source} ({', '.join(classes[:5])}) look like splits, not classes. Give one "
            "as the input and another as --test; or, if they are the classes, give --format folder."
        )
    if len(classes) > checks.MAX_CLASSES:
        checks.check_labels(dict.fromkeys(classes, 2))
    return decoder


def _cost(file: File) -> int:
    return min(file.size, checks.MAX_DOCUMENT_BYTES) + OPEN_COST


def _grouped(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    group, total = [], 0
    for item in items:
        group.append(item)
        total += size(item)
        if total >= CHUNK_BYTES:
            yield group
            group, total = [], 0
    if group:
        yield group


def _content(name: str, opened: Callable[[], IO[bytes]]) -> Content:
    if BINARY.search(name):
        return name, checks.NOT_TEXT
    try:
        with opened() as stored:
            stream, chunks, size = decompressed(stored), [], 0
            while size <= checks.MAX_DOCUMENT_BYTES and (chunk := stream.read(1 << 16)):
                chunks.append(chunk)
                size += len(chunk)
    except READ_ERRORS:
        return name, checks.NO_ACCESS
    return name, b"".join(chunks) if size <= checks.MAX_DOCUMENT_BYTES else checks.TOO_LARGE


def _read_local(decoder: Decoder, paths: list[tuple[str, str]]) -> Batches:
    def content(name: str, path: str) -> Content:
        return _content(name, lambda: open(path, "rb"))

    yield decoder.records([content(name, path) for name, path in paths])


def _fetched_bytes(fetched: tuple[str, bytes | None]) -> int:
    return len(fetched[1] or b"")


def _read_fetched(decoder: Decoder, fetched: list[tuple[str, bytes | None]]) -> Batches:
    def content(name: str, data: bytes | None) -> Content:
        if data is None:
            return name, checks.TOO_LARGE
        return _content(name, lambda: io.BufferedReader(io.BytesIO(data)))

    yield decoder.records([content(name, data) for name, data in fetched])


@dataclass(frozen=True)
class Archive:
    location: Location
    text_bytes: int
    names: dict[str | None, str]  # the members that are documents, and their ids
    decoder: Decoder

    @property
    def source(self) -> str:
        return self.decoder.source

    def blocks(self, stored: IO[bytes]) -> Iterator[list[Content]]:
        contents = (_content(self.names[name], opened) for name, _, opened in members(stored) if name in self.names)
        return _grouped(contents, lambda content: len(content[1]) + 1)

    def records(self, block: list[Content]) -> pa.RecordBatch:
        return self.decoder.records(block)


def _through_hadoop(listing: Listing, decoder: Decoder) -> list[Reading]:
    """Spark's reader serves most files. It passes over empty ones and names like _a.txt, so the driver takes those."""
    names: dict[str, str] = {}
    fetched: list[tuple[str, bytes | None]] = []
    roots = {listing.root} if not listing.single else set()
    for file in listing.files:
        hadoop.check_locale(file.location.path)
        if file.size > checks.MAX_DOCUMENT_BYTES:
            fetched.append((file.name, None))
        elif file.size == 0 or listing.single or hadoop.is_hidden(file.location.name):
            fetched.append((file.name, file.location.read() if file.size else b""))
        else:
            names[file.location.path] = file.name
            steps = file.name.split("/")[:-1]
            hidden = [end for end, step in enumerate(steps, 1) if hadoop.is_hidden(step)]
            roots.update(listing.root / "/".join(steps[:end]) for end in hidden)
    work: list[Reading] = [
        Chore(sum(map(_fetched_bytes, group)), partial(_read_fetched, decoder, group))
        for group in _grouped(fetched, _fetched_bytes)
    ]
    if names:
        size = sum(map(_cost, listing.files))
        reader = hadoop.reader(size // task_count(size) + CHUNK_BYTES // 4, OPEN_COST).format("binaryFile")
        frame = reader.load([root.pattern for root in roots], recursiveFileLookup=True)
        frame = frame.where(F.col("length") <= checks.MAX_DOCUMENT_BYTES).select("path", "content")

        def read(batch: pa.RecordBatch) -> Batches:
            files = zip(batch["path"].to_pylist(), batch["content"].to_pylist(), strict=True)
            return _read_fetched(decoder, [(names[path], data) for path, data in files if path in names])

        work.append(Feed(from_frame(hadoop.adopted(frame)).flat_map(read)))
    return work
