"""The driver is killed at 20 points of an --overwrite run. Each time predict works, and so does the retry.

A small corpus will do. To save time, each killed job is also the retry of the one before. After a kill in
publication, and so at the end, the retry runs to completion.
"""

import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from scripts.drills.harness import COMMAND, Job, argument_parser, scratch
from textcat_spark import open_run
from textcat_spark.runs.claims import MANIFEST

TIMED_KILLS, TRIES = 15, 5
SETTINGS = ["--method", "chi", "--top-k", "500", "--weighting", "tf", "--nb-type", "multinomial", "--no-ngrams"]
# Each job uses the smoothing that the published model lacks, so an answer tells which model gave it.
SMOOTHINGS = (1.0, 0.1)
TEXT = "球队在比赛中获胜，公司股价上涨。"


class Drill:
    def __init__(self, corpus: str, work: Path) -> None:
        self.corpus, self.work, self.output = corpus, work, work / "run"
        self.answers: dict[float, str] = {}
        self.kills = 0
        for smoothing in SMOOTHINGS:
            started = time.monotonic()
            with self.start(smoothing) as job:
                job.finish()
            self.duration = time.monotonic() - started
            self.answers[smoothing] = self.answer()
        assert len(set(self.answers.values())) == 2, "The two models cannot be told apart on this corpus."

    def start(self, smoothing: float | None = None) -> Job:
        smoothing = smoothing or next(other for other in SMOOTHINGS if other != self.smoothing())
        arguments = [self.corpus, "--output", self.output, "--overwrite", *SETTINGS, "--smoothing", str(smoothing)]
        # A killed Spark leaves its scratch files behind.
        return Job([*COMMAND, "train", *arguments], self.work / "train.log", {"SPARK_LOCAL_DIRS": str(self.work)})

    def smoothing(self) -> float:
        return open_run(self.output).manifest["settings"]["smoothing"]

    def answer(self) -> str:
        verdict = json.loads(subprocess.check_output([*COMMAND, "predict", self.output, "--text", TEXT]))
        return f"{verdict['prediction']} {verdict['probability']:.9f}"

    def published(self) -> bool:
        return (self.output / MANIFEST).exists()

    def staged(self, name: str = "") -> set[Path]:
        return {folder for folder in self.output.glob("_staging-*") if (folder / name).exists()}

    def kill_when(self, point: str, condition: Callable[[], object], check: Callable[[], object] | None = None) -> bool:
        """False if the job outran the kill, or if `check` says that it had moved on when it died."""
        old = self.smoothing()
        with self.start() as job:
            killed = job.reaches(condition, pause=0.0002 if check else 0.02)
        landed = killed and (check is None or bool(check()))
        now = self.smoothing()
        assert self.answer() == self.answers[now], f"After a kill {point}, predict gave neither model's answer."
        if landed:
            self.kills += 1
            print(
                f"{self.kills:2}. killed {point}: predict used the {'old' if now == old else 'new'} model", flush=True
            )
        return landed

    def kill_at(self, share: float) -> None:
        while True:
            started = time.monotonic()
            deadline = started + share * self.duration
            if self.kill_when(f"at {share:.0%} of a run", lambda end=deadline: time.monotonic() > end):
                return
            self.duration *= 0.85  # this job was quicker than the one that was timed

    def kill_in_publication(self, point: str, state: Callable[[], object]) -> None:
        # These states last for milliseconds, so a kill counts only if the dead job's folder still shows it.
        for _ in range(TRIES):
            landed = self.kill_when(point, state, check=state)
            if self.staged():
                self.retry()
            if landed:
                return
        raise AssertionError(f"No kill landed {point} in {TRIES} tries.")

    def retry(self) -> None:
        old = self.smoothing()
        with self.start() as job:
            job.finish()
        assert self.smoothing() != old and self.answer() == self.answers[self.smoothing()]
        left = [path.name for path in self.output.glob("_*") if not path.name.endswith(open_run(self.output).run_id)]
        assert self.published() and not left, f"The retry left {left}."
        print("    the retry succeeded, and left nothing behind", flush=True)


def main() -> None:
    corpus = argument_parser(__doc__).parse_args().corpus
    with scratch() as work:
        drill = Drill(corpus, work)
        for step in range(1, TIMED_KILLS + 1):
            drill.kill_at(step / (TIMED_KILLS + 1))
        drill.retry()

        model, counts, vocabulary = (drill.output / name for name in ("model", "counts", "vocabulary"))
        states = {
            "before the new run has a manifest": lambda: drill.staged("metrics.json") and not drill.staged(MANIFEST),
            "once the new run is staged": lambda: drill.staged(MANIFEST),
            "once the old manifest is gone": lambda: not drill.published(),
            "with the old model deleted": lambda: not model.exists(),
            # counts/ is deleted before vocabulary/, and also copied before it.
            "with the new tables partly copied": lambda: not vocabulary.exists() and counts.exists(),
        }
        for point, state in states.items():
            drill.kill_in_publication(point, state)


if __name__ == "__main__":
    main()
