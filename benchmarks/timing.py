"""The clock and the memory gauge that every benchmark uses."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

Row = dict[str, Any]


@dataclass
class Cost:
    seconds: float = 0
    peak_gib: float = 0  # of the largest process at work
    stages: dict[str, "Cost"] = field(default_factory=dict)  # of those that DVC started


def timed(work: Callable[[], Any], commands: bool = False) -> tuple[Any, Cost]:
    """The result and the cost of a function in this process, or with `commands`, of the processes that it starts."""
    cost, done, me = Cost(), threading.Event(), psutil.Process()

    def watch() -> None:
        first_seen: dict[int, float] = {}
        while True:
            for process in me.children(recursive=True) if commands else [me]:
                with suppress(psutil.Error):
                    size, words = process.memory_info().rss / 2**30, process.cmdline()
                    cost.peak_gib = max(cost.peak_gib, size)
                    if "stage" in words:
                        stage = cost.stages.setdefault(" ".join(words[words.index("stage") + 1 :]), Cost())
                        stage.peak_gib = max(stage.peak_gib, size)
                        stage.seconds = time.perf_counter() - first_seen.setdefault(process.pid, time.perf_counter())
            if done.wait(0.2):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    started = time.perf_counter()
    try:
        result = work()
        cost.seconds = time.perf_counter() - started
    finally:
        done.set()
        watcher.join()
    return result, cost


def command(folder: Path, *words: str | Path) -> Cost:
    """The cost of a command of this Python environment, start-up included."""
    paths = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def run() -> None:
        done = subprocess.run(words, cwd=folder, env=os.environ | paths, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{words} failed:\n{done.stdout}{done.stderr}")

    return timed(run, commands=True)[1]


def row(work: str, ours: Cost, rival: str | None = None, theirs: Cost | None = None, same: Any = None) -> Row:
    figures: Row = {"work": work, "seconds": round(ours.seconds, 3), "GiB": round(ours.peak_gib, 2)}
    if theirs:
        figures |= {"rival": rival, "rival seconds": round(theirs.seconds, 3), "rival GiB": round(theirs.peak_gib, 2)}
        figures["times faster"] = round(theirs.seconds / ours.seconds, 1)
    return figures | {"same result": None if same is None else bool(same)}


def run(path: str, quick: bool) -> list[Row]:
    """The rows of the benchmark `module.function`."""
    module, function = path.split(".")
    return getattr(import_module(f"benchmarks.{module}"), function)(quick)
