"""Measures apply against cp -a plus sync, and diff --stat in a small and in a large workspace."""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ.get("INTERPOSE_BUILD", Path(__file__).resolve().parents[1] / "build"))
INTERPOSE = BUILD / "bin/interpose"
FILES_IN_A_FOLDER = 30
EDITS = 10


def fill(top: Path, count: int) -> None:
    for i in range(count):
        folder = top / str(i // FILES_IN_A_FOLDER)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{i}.js").write_text(f"exports.value = {i};\n" * 100)


def timed(workspace: Path, *command: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=workspace, check=True, capture_output=True)
    return time.perf_counter() - start


def report(what: str, times: list[float], against: str, baseline: list[float]) -> None:
    ours, theirs = statistics.median(times), statistics.median(baseline)
    print(f"{what}: {ours:.4f} s; {against}: {theirs:.4f} s; ratio {ours / theirs:.2f}",
          flush=True)


def measure_apply(top: Path, count: int, runs: int) -> None:
    source = top / "source"
    fill(source, count)
    applies, copies = [], []
    # Nothing is removed between runs: ext4 is slow to create files just after many were deleted.
    for run in range(runs):
        workspace = top / f"workspace-{run}"
        workspace.mkdir()
        os.sync()
        timed(workspace, INTERPOSE, "run", "--ro", source, "--", "cp", "-a", source, "applied")
        # The run's files are not synced first, so apply pays for writing them out, as cp does.
        applies.append(timed(workspace, INTERPOSE, "apply"))
        os.sync()
        copies.append(timed(workspace, "sh", "-ec", 'cp -a "$0" copied; sync', source))
        timed(workspace, "diff", "-r", "applied", "copied")
    report(f"apply of {count:,} new files", applies, "cp -a and sync", copies)


def measure_diff(top: Path, count: int, runs: int) -> None:
    times: dict[int, list[float]] = {FILES_IN_A_FOLDER: [], count: []}
    for size in times:
        fill(top / str(size) / "source", size)
        timed(top / str(size), INTERPOSE, "run", "--", "sh", "-ec",
              f"for i in $(seq {EDITS}); do echo edit >> source/0/$i.js; done")
    for _ in range(10 * runs):
        for size, samples in times.items():
            samples.append(timed(top / str(size), INTERPOSE, "diff", "--stat"))
    report(f"diff --stat of {EDITS} edits among {count:,} files", times[count],
           f"among {FILES_IN_A_FOLDER}", times[FILES_IN_A_FOLDER])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=30000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--state", metavar="DIR", help="keep the overlays on DIR's file system")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as top, \
            tempfile.TemporaryDirectory(dir=options.state or top) as state:
        os.environ["XDG_STATE_HOME"] = state
        measure_apply(Path(top), options.files, options.runs)
        measure_diff(Path(top), options.files, options.runs)


if __name__ == "__main__":
    main()
