"""The driver is killed at many points of an --overwrite run. Each time predict works, and so does the retry.

To save time, each killed job is also the retry of the one before, and only the last runs to its end.
"""

import os
import sys
import time
from collections.abc import Callable

from scripts.drills.processes import Job
from scripts.drills.servers import ROOT, STORES, Servers, argument_parser, servers_for
from textcat_spark import load_model, open_run
from textcat_spark.runs.claims import MANIFEST
from textcat_spark.storage.locations import Location, locate

TRIES = 5
SETTINGS = ["--method", "chi", "--top-k", "500", "--weighting", "tf", "--nb-type", "multinomial", "--no-ngrams"]
# Each job uses the smoothing that the published model lacks, so an answer tells which model gave it.
SMOOTHINGS = (1.0, 0.1)
TEXT = "球队在比赛中获胜，公司股价上涨。"


class Drill:
    def __init__(self, servers: Servers, store: str | None, environment: dict[str, str]) -> None:
        self.log, self.environment = servers.work / "train.log", environment
        self.output = locate(f"{servers.home(store)}/run")
        self.step = 0.004 if store else 0.0002  # seconds: shorter than any state of publication
        self.answers: dict[float, str] = {}
        for smoothing in SMOOTHINGS:
            started = time.monotonic()
            with self.start(smoothing) as job:
                job.finish()
            self.duration = time.monotonic() - started
            self.answers[smoothing] = self.answer()
        assert len(set(self.answers.values())) == 2, "The two models cannot be told apart."

    def start(self, smoothing: float | None = None) -> Job:
        smoothing = smoothing or next(other for other in SMOOTHINGS if other != self.smoothing())
        command = [sys.executable, "-m", "textcat_spark", "train", (ROOT / "sample/news.tsv").as_uri(), *SETTINGS]
        command += ["--output", self.output.uri, "--overwrite", "--smoothing", str(smoothing)]
        return Job(command, self.log, self.environment)

    def smoothing(self) -> float:
        return open_run(self.output.uri).manifest["settings"]["smoothing"]

    def answer(self) -> str:
        (verdict,) = load_model(self.output.uri).predict([TEXT])
        return f"{verdict['prediction']} {verdict['probability']:.9f}"

    def has(self, name: str) -> bool:
        return (self.output / name).exists()

    def staged(self, name: str) -> set[Location]:
        return {entry.location for entry in self.output.entries("_staging-") if (entry.location / name).exists()}

    def kill_when(self, point: str, wait: Callable[[Job], bool]) -> bool:
        """False if the job outran the kill."""
        old = self.smoothing()
        with self.start() as job:
            killed = wait(job)
        now = self.smoothing()
        assert self.answer() == self.answers[now], f"After a kill {point}, predict gave neither model's answer."
        if killed:
            print(f"  killed {point}: predict used the {'old' if now == old else 'new'} model", flush=True)
        return killed

    def kill_at(self, share: float) -> None:
        def wait(job: Job) -> bool:
            deadline = time.monotonic() + share * self.duration
            return job.reaches(lambda: time.monotonic() > deadline)

        while not self.kill_when(f"at {share:.0%} of a run", wait):
            self.duration *= 0.85  # this job was quicker than the one that was timed

    def kill_in_publication(self, point: str, state: Callable[[], object]) -> None:
        def wait(job: Job) -> bool:
            return job.reaches(lambda: " INFO write: " in job.log, pause=0.002) and job.steps_to(state, self.step)

        assert any(self.kill_when(point, wait) for _ in range(TRIES)), f"No kill landed {point} in {TRIES} tries."

    def retry(self) -> None:
        old = self.smoothing()
        with self.start() as job:
            job.finish()
        assert self.smoothing() != old and self.answer() == self.answers[self.smoothing()]
        names = [entry.location.name for entry in self.output.entries("_")]
        left = [name for name in names if not name.endswith(open_run(self.output.uri).run_id)]
        assert self.has(MANIFEST) and not left and not self.staged(""), f"The retry left {names}."
        print("  the retry succeeded, and left nothing behind", flush=True)

    def run(self, timed_kills: int) -> None:
        for step in range(1, timed_kills + 1):
            self.kill_at(step / (timed_kills + 1))
        states = {
            "before the new run has a manifest": lambda: self.staged("metrics.json") and not self.staged(MANIFEST),
            "once the new run is staged": lambda: self.staged(MANIFEST),
            "once the old manifest is gone": lambda: not self.has(MANIFEST),
            "with the old model deleted": lambda: not self.has("model"),
            # counts/ is deleted before vocabulary/, and also copied before it.
            "with the new tables partly in place": lambda: not self.has("vocabulary") and self.has("counts"),
        }
        for point, state in states.items():
            self.kill_in_publication(point, state)
        self.retry()


def main() -> None:
    parser = argument_parser(__doc__, ["disk", *STORES])
    parser.add_argument("--timed-kills", type=int, default=15, help="Spread over the job, beside five in publication.")
    options = parser.parse_args()
    with servers_for(options, STORES.keys() & options.on) as servers:
        # A killed Spark leaves its scratch files behind. The site's own settings are for jobs on YARN.
        os.environ |= servers.environment | {"SPARK_LOCAL_DIRS": str(servers.work)}
        os.environ.pop("SPARK_CONF_DIR", None)
        environment = dict(os.environ)
        for name in options.on:
            Drill(servers, name if name in STORES else None, environment).run(options.timed_kills)
            print(f"{name}: passed", flush=True)


if __name__ == "__main__":
    main()
