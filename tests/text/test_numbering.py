import random

import pyarrow as pa

from textcat_spark.text.numbering import Numbering
from textcat_spark.text.utf8 import Strings


def test_strings_are_numbered_as_a_dict_would():
    rng = random.Random(0)
    numbering, expected = Numbering(), {}
    for longest in (3, 14, 40, 3000):
        strings = ["".join(rng.choices("aaaab\0é", k=rng.randint(0, longest))) for _ in range(20_000 // longest)] * 2
        assert numbering.find(pa.array(strings)).tolist() == [expected.get(string, -1) for string in strings]
        found = numbering.add(Strings.of(pa.array(strings))).tolist()
        assert found == [expected.setdefault(string, len(expected)) for string in strings]
    assert numbering.strings.to_pylist() == list(expected)
