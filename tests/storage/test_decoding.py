import pytest

from textcat_spark.storage.decoding import read_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk", "big5"])
def test_word_lists_are_decoded(tmp_path, encoding):
    words = "我們\n因為\n所以\n這個\n但是\n已經\n"
    (tmp_path / "words").write_bytes(words.encode(encoding))
    assert read_text(str(tmp_path / "words")) == words
