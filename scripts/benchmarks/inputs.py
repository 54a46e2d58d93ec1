"""Large inputs, made by recombining a real corpus's sentences within each class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import rjieba

from scripts.benchmarks import corpora

ROW_GROUP_BYTES = 32_000_000  # of text
ROW_GROUPS_PER_FILE = 4
PRIME = 2_654_435_761  # multiplying by it permutes the numbers below any modulus that it does not divide
RARE_LETTERS = 7


@dataclass(frozen=True)
class Kind:
    corpus: str
    passages: float  # in a document, on average
    passage_length: int  # consecutive sentences, so that words repeat within a document as real ones do
    rare_rate: float = 0.5  # made-up terms after each sentence, on average
    rare_spread: float = 5e4  # the larger, the fewer of them repeat
    classes: int | None = None  # cut the corpus into this many, in place of its own


KINDS = {
    "chinese": Kind("sogou-reduced", 4, 7),
    "english": Kind("20news-18828", 3, 6, rare_rate=0.25),
    "titles": Kind("thucnews-titles", 2, 1, rare_rate=0.1),
    "classes": Kind("sogou-reduced", 4, 7, classes=1000),
    "terms": Kind("sogou-reduced", 4, 7, rare_rate=12, rare_spread=1.4e6),
}
# name: kind, size, unit
INPUTS = {
    "chinese-20mb": ("chinese", 2e7, "bytes"),
    "chinese-200mb": ("chinese", 2e8, "bytes"),
    "chinese-1gb": ("chinese", 1e9, "bytes"),
    "chinese-10gb": ("chinese", 1e10, "bytes"),
    "english-1gb": ("english", 1e9, "bytes"),
    "titles-5m": ("titles", 5e6, "documents"),
    "classes-1000": ("classes", 2e8, "bytes"),
    "terms-10m": ("terms", 4.8e8, "bytes"),
}


def build(name: str, roots: Sequence[Path], work: Path, scale: float = 1) -> Path:
    """The parquet folder (`id`, `label`, `text`) of one of `INPUTS`, made unless it is in `work` already."""
    folder = Path(work, "inputs", name if scale == 1 else f"{name}-x{scale:g}")
    if folder.exists():
        return folder
    kind, size, unit = INPUTS[name]
    document_bytes = table(kind, roots, 20_000)["text"].nbytes / 20_000
    count = round(size * scale / (document_bytes if unit == "bytes" else 1))
    # Even a small input gets several row groups: a single one cannot be shared between cores.
    groups = max(ROW_GROUPS_PER_FILE, round(count * document_bytes / ROW_GROUP_BYTES))
    bounds = np.linspace(0, count, groups + 1, dtype=int)
    partial = folder.with_name(folder.name + ".partial")
    partial.mkdir(parents=True, exist_ok=True)
    for file, first in enumerate(range(0, groups, ROW_GROUPS_PER_FILE)):
        if (part := partial / f"part-{file:05}.parquet").exists():  # from a build that was stopped
            continue
        start, end = bounds[first], bounds[min(first + ROW_GROUPS_PER_FILE, groups)]
        pq.write_table(
            table(kind, roots, end - start, first_id=start),
            partial / "draft",
            row_group_size=bounds[1] + 1,
            use_dictionary=["label"],
            write_statistics=["id", "label"],
        )
        (partial / "draft").rename(part)
    return partial.rename(folder)


def documents(kind: str, roots: Sequence[Path], count: int, seed: int = 0) -> tuple[list[str], list[str]]:
    """The labels and texts of `count` documents of one of `KINDS`."""
    made = table(kind, roots, count, seed)
    return made["label"].to_pylist(), made["text"].to_pylist()


def table(kind: str, roots: Sequence[Path], count: int, seed: int = 0, first_id: int = 0) -> pa.Table:
    """`count` documents, under 2 GB in all. With one seed, different ids have different texts."""
    recipe = KINDS[kind]
    labels, sizes, sentences = _sentences(recipe.corpus, tuple(roots), recipe.classes)
    random = np.random.default_rng([seed, first_id])
    ids = np.arange(first_id, first_id + count)
    if first_id + count > sizes.min() ** 2:
        raise ValueError(f"{recipe.corpus} is too small for {first_id + count:,} distinct documents.")
    classes = random.choice(len(labels), count, p=sizes / sizes.sum())

    passages = 1 + random.geometric(1 / (recipe.passages - 1), count)
    first_passage = _offsets(passages)
    passage_class = np.repeat(classes, passages)
    starts = random.integers(sizes[passage_class])
    # A document's first two passages spell its id, which is what keeps documents distinct.
    code = (ids * PRIME + seed) % sizes[classes] ** 2
    starts[first_passage[:-1]], starts[first_passage[:-1] + 1] = np.divmod(code, sizes[classes])
    within_class = (starts[:, None] + np.arange(recipe.passage_length)) % sizes[passage_class, None]
    chosen = sentences.take((_offsets(sizes)[passage_class, None] + within_class).ravel())

    pieces = pc.binary_join_element_wise(chosen, _rare_terms(recipe, len(chosen), random), "")
    texts = pc.binary_join(pa.ListArray.from_arrays(first_passage * recipe.passage_length, pieces), "")
    return pa.table({"id": ids, "label": labels.take(classes), "text": texts})


def _rare_terms(recipe: Kind, count: int, random: np.random.Generator) -> pa.Array:
    """`count` strings of made-up words, in Latin letters so that every segmenter keeps them whole.

    Ranks with a power-law tail of exponent 5/3 make the vocabulary grow as size^0.6: Heaps' law.
    """
    offsets = _offsets(random.poisson(recipe.rare_rate, count))
    ranks = (random.pareto(2 / 3, offsets[-1]) * recipe.rare_spread % 2**31).astype(np.int64)
    codes = (ranks + 1) * PRIME
    letters = np.full((len(ranks), RARE_LETTERS + 1), ord(" "), np.uint8)
    for place in range(RARE_LETTERS):
        codes, digits = np.divmod(codes, 26)
        letters[:, place] = ord("a") + digits
    return pa.StringArray.from_buffers(count, pa.py_buffer(offsets * letters.shape[1]), pa.py_buffer(letters))


def _offsets(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


@cache
def _sentences(corpus: str, roots: tuple[Path], classes: int | None) -> tuple[pa.Array, np.ndarray, pa.Array]:
    """The labels, the number of sentences of each, and the distinct sentences in order of label."""
    label_of = {
        sentence: label
        for label, text in sorted(corpora.read(corpus, roots), key=lambda document: document[0])
        for sentence in _split(corpus, text)
    }
    labels, sentences = list(label_of.values()), np.array(list(label_of), object)
    if classes:
        labels = [f"topic-{i * classes // len(labels):04}" for i in range(len(labels))]
    order = np.argsort(labels, kind="stable")
    names, sizes = np.unique(labels, return_counts=True)
    return pa.array(names.tolist()), sizes, pa.array(sentences[order], pa.string())


def _split(corpus: str, text: str) -> list[str]:
    """Each piece ends with a mark that it has nowhere else, so different pieces never join to one text."""
    if corpus == "thucnews-titles":
        words = rjieba.cut(text.replace("，", " "))
        return ["".join(half) + "，" for half in (words[: len(words) // 2], words[len(words) // 2 :])]
    if corpus in corpora.ENGLISH:
        return [piece + ". " for piece in re.split(r"[.!?] ", " ".join(text.split()) + " ") if piece]
    return [piece + "。" for piece in re.split("[。！？]", text) if piece.strip()]


def main() -> None:
    options = corpora.parser(__doc__)
    options.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    options.add_argument("--scale", type=float, default=1, help="multiplies every size")
    args = options.parse_args()
    for name in args.inputs:
        print(build(name, args.corpora, args.work, args.scale), flush=True)


if __name__ == "__main__":
    main()
