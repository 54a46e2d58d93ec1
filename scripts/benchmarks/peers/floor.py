"""The least that a Spark pipeline can take: Spark's start, then the segmenter alone on every core."""

from multiprocessing import Pool
from pathlib import Path

from scripts.benchmarks.peers import common


def segment(piece: tuple[Path, int]) -> None:
    import rjieba

    _, texts = common.read(piece)
    for text in texts:
        rjieba.cut(text)


def main() -> None:
    with Pool(common.CORES) as pool:
        pool.map(segment, common.row_groups(common.parser(__doc__).parse_args().input), 1)
    from scripts.benchmarks.peers import spark  # after the fork, to keep the workers light

    spark.start(short_job=True)


if __name__ == "__main__":
    main()
