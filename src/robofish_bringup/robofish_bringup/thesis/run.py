"""Running the studies in a folder. Whatever the folder already holds is not done again."""

import ctypes
import fcntl
import hashlib
import io
import json
import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, redirect_stderr, suppress
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from robofish_behavior.leaders import load_leader
from robofish_bringup.thesis.design import ARMS, ThesisSettings, task_of
from robofish_bringup.thesis.measure import FORMAT, Results, measure
from robofish_core.common import Tank
from robofish_core.errors import UserError
from robofish_core.files import replacing
from robofish_train.settings import POLICY_FILE, SETTINGS_FILE, TrainSettings
from robofish_train.training import train

_PR_SET_PDEATHSIG = 1


class Job(NamedTuple):
    """One leader and seed: its training, if it is an arm, and then its measurements."""

    leader: str
    seed: int
    out: Path
    settings: ThesisSettings

    @property
    def training(self) -> Path:
        return self.out / "trainings" / f"{self.leader}-{self.seed}"

    def refuse_another_recipe(self) -> None:
        saved = self.training / SETTINGS_FILE
        if saved.exists() and TrainSettings.load(saved) != self.recipe:
            raise UserError(f"{saved}: trained with other settings; choose another folder")

    @property
    def recipe(self) -> TrainSettings:
        return self.settings.recipe(self.leader, self.seed)

    def run(self) -> dict[str, dict[str, Any]]:
        trained = self.leader in ARMS
        if trained and not (self.training / POLICY_FILE).exists():
            with redirect_stderr(io.StringIO()):  # The trainings' bars would garble each other.
                train(self.recipe, self.training)
        leader = load_leader(str(self.training / POLICY_FILE) if trained else self.leader, Tank())
        sizes = self.settings.episodes, self.settings.seconds, self.settings.start_episodes
        found = {}
        for condition in self.settings.plan()[self.leader]:
            # A policy's name holds its checksum, so a replaced policy is measured again.
            what = repr((FORMAT, leader.name, task_of(condition), sizes))
            key = hashlib.sha256(what.encode()).hexdigest()[:12]
            path = self.out / "measurements" / f"{self.training.name}-{condition}-{key}.json"
            with suppress(FileNotFoundError, ValueError):
                found[condition] = json.loads(path.read_bytes())
                continue
            found[condition] = measure(leader, condition, self.seed, self.settings)
            with replacing(path) as scratch:
                scratch.write_text(json.dumps(found[condition]))
        return found


@contextmanager
def own_folder(out: Path, record: str) -> Iterator[None]:
    """Lock a folder that is new, empty, or marked as a reproduction's by the file `record`."""
    if out.exists() and not (out / record).exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out}: holds something else; choose a new folder")
    out.mkdir(parents=True, exist_ok=True)
    lock = os.open(out, os.O_RDONLY)
    try:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{out}: another reproduction is running in this folder") from None
        yield
    finally:
        os.close(lock)


def plan_jobs(settings: ThesisSettings, out: Path) -> list[Job]:
    seeds = range(settings.seeds)
    jobs = [Job(leader, seed, out, settings) for leader in settings.plan() for seed in seeds]
    for job in jobs:
        job.refuse_another_recipe()
    return jobs


def run_jobs(jobs: list[Job], processes: int) -> Results:
    """Each job runs on one thread, so that its result does not depend on `processes`."""
    futures: list[Future[dict[str, dict[str, Any]]]] = []
    # Forked workers start with torch imported, which has no threads yet that they would lose.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _follow_parent)
    running: set[Future[Any]] = set()
    with pool, tqdm(total=len(jobs), unit="leader", smoothing=0, disable=None) as bar:
        try:
            while running or len(futures) < len(jobs):
                # A job that waits in the pool's queue would still start after Ctrl-C.
                for job in jobs[len(futures) :][: processes - len(running)]:
                    futures.append(pool.submit(job.run))
                    running.add(futures[-1])
                    bar.set_postfix_str(job.training.name)
                done, running = wait(running, return_when=FIRST_COMPLETED)
                bar.update(len([future.result() for future in done]))
        except BrokenProcessPool:
            raise UserError("a process has died; the same command resumes the run") from None
        except BaseException:
            for worker in multiprocessing.active_children():
                worker.terminate()  # A training answers this by saving its checkpoint.
            raise
    values: dict[str, dict[str, list[dict[str, Any]]]] = {}
    for job, future in zip(jobs, futures, strict=True):
        for condition, found in future.result().items():
            values.setdefault(job.leader, {}).setdefault(condition, []).append(found)
    return Results(values)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and never outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
