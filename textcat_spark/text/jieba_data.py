"""The dictionary and the HMM that the jieba package ships. Importing jieba itself would take far longer."""

import functools
import importlib.util
import pickle
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv


def _file(name: str) -> Path:
    package: Any = importlib.util.find_spec("jieba")
    return Path(package.origin).parent / name


@functools.cache
def dictionary() -> pa.Table:
    """`word` and `frequency`."""
    return pyarrow.csv.read_csv(
        _file("dict.txt"),
        pyarrow.csv.ReadOptions(column_names=["word", "frequency", "tag"], use_threads=False, block_size=1 << 24),
        pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
        pyarrow.csv.ConvertOptions(include_columns=["word", "frequency"]),
    )


@functools.cache
def mixed_words() -> pa.Table:
    """The rows that mix Chinese with other characters, such as A股 and 卡拉OK."""
    size, length = pc.binary_length(dictionary()["word"]), pc.utf8_length(dictionary()["word"])
    return dictionary().filter(pc.and_(pc.greater(size, length), pc.less(size, pc.multiply(length, 3))))


def hmm_table(name: str) -> dict[str, Any]:
    """`start`, `trans` or `emit`: log probabilities, by state."""
    return pickle.loads(_file(f"finalseg/prob_{name}.p").read_bytes())
