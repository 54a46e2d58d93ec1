"""Corpora with a file for each document, in a folder or an archive. The folder that holds a file is its class."""

import email
import email.policy
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from textcat_spark.core.batching import batched
from textcat_spark.corpus.guess.columns import NoLabels
from textcat_spark.corpus.labels import NOT_A_CLASS, check_labels
from textcat_spark.corpus.records import (
    FIELDS,
    MAX_DOCUMENT_BYTES,
    NO_ACCESS,
    NOT_TEXT,
    TOO_LARGE,
    records,
    undecodable,
)
from textcat_spark.corpus.request import Inventory, Request
from textcat_spark.corpus.tasks import Read, SmallRead
from textcat_spark.engine.rdd import Batches
from textcat_spark.errors import UserError
from textcat_spark.settings import MAX_CLASSES
from textcat_spark.storage.decoding import CHUNK_BYTES, Decoder
from textcat_spark.storage.files import READ_ERRORS, File, decompressed, members, raise_if_passing
from textcat_spark.storage.listing import Listing, shared_depth
from textcat_spark.storage.locations import LocalPath, Location

Content = tuple[str, bytes | str]  # a file's name, and its bytes or the reason why there are none
Opener = Callable[[], IO[bytes]]
OPEN_COST = 1024  # opening a file takes about as long as segmenting this many bytes
BINARY = re.compile(
    r"\.(pdf|docx?|xlsx?|pptx?|odt|rtf|jpe?g|png|gif|bmp|webp|tiff?|mp[34]|wav|zip|rar|7z|tar|pkl|npy|parquet)$",
    re.IGNORECASE,
)
MAIL = re.compile(r"\.eml(\.(gz|bz2|xz|zstd?))?$", re.IGNORECASE)
SPLIT = re.compile(r"(.*[-_ ])?(train(ing)?|test(ing)?|dev|val|valid(ation)?)([-_ ].*)?|训练集?|测试集?|验证集?", re.I)


@dataclass(frozen=True)
class DocumentFiles:
    """Turns files' contents into records."""

    request: Request
    depth: int  # how many folders lie above the class folders
    folder_label: str | None  # for files in no class folder

    def label(self, name: str) -> str | None:
        folders = name.split("/")[self.depth : -1]
        return folders[0] if folders else self.folder_label

    def records(self, contents: list[Content]) -> pa.RecordBatch:
        decoded = [self._text(*content) for content in contents]
        text = pa.array([text for text, _ in decoded], pa.string())
        unread = pa.array([data if isinstance(data, str) else None for _, data in contents], pa.string())
        return records(
            len(contents),
            self.request,
            id=[name for name, _ in contents],
            label=[self.label(name) for name, _ in contents],
            text=text,
            reason=pc.coalesce(unread, undecodable(text)),
            encoding=[encoding if text else None for text, encoding in decoded],
        )

    def read(self, files: list[tuple[str, Location | str]]) -> Batches:
        """Each file comes with its place, or the reason why it is not read."""
        yield self.records([(name, at) if isinstance(at, str) else _content(name, at.open) for name, at in files])

    def _text(self, name: str, data: bytes | str) -> tuple[str, str | None]:
        if isinstance(data, str):
            return "", None
        is_mail = MAIL.search(name) and not self.request.trained.raw_mail
        return _mail_text(data, self.request.decoder) if is_mail else self.request.decoder.decode(data)


def _mail_text(data: bytes, decoder: Decoder) -> tuple[str, str | None]:
    """The subject and the body, without attachments. Mail often names no character set, or one that does not exist."""
    try:
        message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
        subject, body = str(message["subject"] or ""), message.get_body(("plain", "html"))
    except (ValueError, LookupError, AttributeError, RecursionError):  # how the parser fails on broken headers
        return "", None
    content: Any = body.get_payload(decode=True) if body else b""
    charset = body.get_content_charset() if body else None
    try:
        text, encoding = (Decoder(charset) if charset and charset != "us-ascii" else decoder).decode(content)
    except (LookupError, ValueError):
        text, encoding = decoder.decode(content)
    if "\ufffd" in subject:  # it was not MIME-encoded, so it is in the body's encoding
        raw = next(value for name, value in message.raw_items() if name.lower() == "subject")
        subject = decoder.decode(raw.encode("ascii", "surrogateescape"))[0] if not raw.isascii() else subject
    return f"{subject}\n{text}".encode(errors="replace").decode(), encoding


def open_folder(listing: Listing, request: Request, inventory: Inventory) -> list[Read]:
    if unknown := [name for name in request.keep if name not in FIELDS[:4]]:
        raise UserError(f"{request.source} is a folder of documents, so it has no column {unknown[0]!r} to keep.")
    files = listing.files
    size, deepest = sum(file.size for file in files), max(file.name.count("/") for file in files)
    # A stray file beside a wrapping folder must not turn that folder into the only class.
    depth = max(0, min(shared_depth([file for file in files if "/" in file.name]), deepest - 1))
    # As when a shell expands corpus/* to the class folders.
    is_class = deepest == 0 and request.needs_labels and not request.alone
    documents = DocumentFiles(request, depth, listing.root.name if is_class else None)
    if request.needs_labels:
        _check_classes(sorted({label for file in files if (label := documents.label(file.name))}), request, inventory)
    inventory.inputs.append({"path": request.source, "format": "folder", "files": len(files), "bytes": size})
    if listing.is_archive:
        return [Archive(File(listing.root, "", size), request, {file.member: file.name for file in files}, documents)]
    return [
        SmallRead(listing.root, sum(map(_cost, group)), partial(documents.read, [(f.name, _place(f)) for f in group]))
        for group in batched(files, _cost, CHUNK_BYTES)
    ]


def _check_classes(classes: list[str], request: Request, inventory: Inventory) -> None:
    if not classes:
        raise NoLabels(
            f"{request.source} has no class folders, so its documents have no labels. Give the folder above the class "
            "folders; or, if these are data files, name one or give --format (lines, if each file is a class)."
        )
    if sum(bool(SPLIT.fullmatch(name)) for name in classes) >= 2 and request.settings.format != "folder":
        raise UserError(
            f"The folders in {request.source} ({', '.join(classes[:5])}) look like splits, not classes. Give one "
            "as the input and another as --test; or, if they are the classes, give --format folder."
        )
    if len(classes) > MAX_CLASSES:
        check_labels(dict.fromkeys(classes, 2))
    for name in filter(NOT_A_CLASS.fullmatch, set(classes) - request.trained.classes):
        inventory.notes.append(f"The documents in {name}/ of {request.source} are unlabelled, not a class.")


def _cost(file: File) -> int:
    return min(file.size, MAX_DOCUMENT_BYTES) + OPEN_COST


def _content(name: str, opened: Opener) -> Content:
    if BINARY.search(name):
        return name, NOT_TEXT
    try:
        with opened() as stored:
            stream, chunks, size = decompressed(stored), [], 0
            while size <= MAX_DOCUMENT_BYTES and (chunk := stream.read(1 << 16)):
                chunks.append(chunk)
                size += len(chunk)
    except READ_ERRORS as error:
        raise_if_passing(name, error)
        return name, NO_ACCESS
    return name, b"".join(chunks) if size <= MAX_DOCUMENT_BYTES else TOO_LARGE


def _place(file: File) -> Location | str:
    """A local file that the driver may not open is rejected. Any other must open in its task, or the task fails."""
    return (
        NO_ACCESS
        if isinstance(file.location, LocalPath) and not os.access(file.location.path, os.R_OK)
        else file.location
    )


@dataclass(frozen=True)
class Archive:
    file: File
    request: Request
    names: dict[str | None, str]  # the members that are documents, and their ids
    documents: DocumentFiles
    lines = None

    def blocks(self, stored: IO[bytes]) -> Iterator[list[Content]]:
        contents = (_content(self.names[name], opened) for name, _, opened in members(stored) if name in self.names)
        return batched(contents, lambda content: len(content[1]) + 1, CHUNK_BYTES)

    def records(self, block: list[Content]) -> pa.RecordBatch:
        return self.documents.records(block)
