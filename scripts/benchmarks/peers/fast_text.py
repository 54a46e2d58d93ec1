"""fastText on every core, with one epoch and small vectors: a large corpus needs no more."""

import json
import random
from functools import partial
from multiprocessing import Pool
from pathlib import Path
from tempfile import TemporaryDirectory

import fasttext

from scripts.benchmarks.peers import common


def write_lines(piece: tuple[Path, int], english: bool, folder: Path) -> None:
    cut, chance = common.tokenizer(english), random.Random(f"{piece[0].name} {piece[1]}").random
    lines = {"train": [], "test": []}
    for label, text in zip(*common.read(piece), strict=True):
        part = "test" if chance() < common.TEST_SHARE else "train"
        lines[part].append(f"__label__{label} {common.joined_words(cut(text))}\n")
    for part, content in lines.items():
        with (folder / part).open("ab", buffering=0) as file:  # one write each, so processes don't interleave
            file.write("".join(content).encode())


def main() -> None:
    args = common.parser(__doc__).parse_args()
    with TemporaryDirectory() as folder:
        with Pool(common.CORES) as pool:
            write = partial(write_lines, english=args.english, folder=Path(folder))
            pool.map(write, common.row_groups(args.input), 1)
        model = fasttext.train_supervised(
            f"{folder}/train", epoch=1, lr=1, dim=16, minCount=common.MIN_DF, thread=common.CORES, verbose=0
        )
        print(json.dumps({"accuracy": model.test(f"{folder}/test")[1]}))


if __name__ == "__main__":
    main()
