"""Measures start-up and the review of one commit in a large git repository."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from review import INTERPOSE, report, timed

FILES_IN_A_FOLDER = 50
FOLDERS_IN_A_FOLDER = 32
FIRST_SECOND = 1_600_000_000


def path_of(number: int) -> str:
    folder = number // FILES_IN_A_FOLDER
    return f"{folder // FOLDERS_IN_A_FOLDER}/{folder % FOLDERS_IN_A_FOLDER}/{number}.js"


def fill(top: Path, commits: int, files: int) -> None:
    """The first commit adds every file, and each later one edits one."""
    subprocess.run(["git", "init", "-q", "-b", "main", top], check=True)
    with subprocess.Popen(["git", "fast-import", "--quiet"], cwd=top, stdin=subprocess.PIPE,
                          text=True) as importer:
        for commit in range(commits):
            print(f"commit refs/heads/main\ncommitter A <a@example.com> {FIRST_SECOND + commit} +0000\n"
                  "data 4\nEdit", file=importer.stdin)
            for number in [commit * 7919 % files] if commit else range(files):
                text = f"exports.value = [{number}, {commit}];\n"
                print(f"M 100644 inline {path_of(number)}\ndata {len(text)}\n{text}", file=importer.stdin)
    for words in ("repack -adfq", "reset -q --hard", "config user.name A", "config user.email a@example.com"):
        timed(top, "git", *words.split())


def measure_start(top: Path, plain: Path, runs: int, other: Path | None) -> None:
    cases = {"in the repository": (top, INTERPOSE), "in an empty folder": (plain, INTERPOSE)}
    if other:
        cases["the other build in the repository"] = (top, other)
        cases["the other build in an empty folder"] = (plain, other)
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(10 * runs):
        for name, (workspace, program) in cases.items():
            times[name].append(timed(workspace, program, "run", "--rm", "--", "true"))
    report("start-up in the repository", times["in the repository"], "in an empty folder",
           times["in an empty folder"])
    for place in ("in the repository", "in an empty folder") if other else ():
        report(f"start-up {place}", times[place], "the other build", times[f"the other build {place}"])


def measure_review(top: Path, runs: int) -> None:
    times: dict[str, list[float]] = {name: [] for name in ("diff --stat", "apply", "git status")}
    first = timed(top, INTERPOSE, "run", "--", "git", "log", "-1")
    print(f"the first git command of any sandbox: {first:.2f} s", flush=True)
    commit = f"echo edit >> {path_of(0)}; git commit -qm Inside {path_of(0)}"
    # Each has a commit of its own, so that neither gains from what the other has worked out.
    for _ in range(runs):
        timed(top, INTERPOSE, "run", "--", "sh", "-ec", commit)
        times["diff --stat"].append(timed(top, INTERPOSE, "diff", "--stat"))
        timed(top, INTERPOSE, "discard")
        timed(top, INTERPOSE, "run", "--", "sh", "-ec", commit)
        times["apply"].append(timed(top, INTERPOSE, "apply"))
        timed(top, "git", "status")  # it refreshes the index
        timed(top, "git", "diff", "--quiet", "HEAD")
        times["git status"].append(timed(top, "git", "status"))
    for name in ("diff --stat", "apply"):
        report(f"{name} of one commit", times[name], "git status", times["git status"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=100000)
    parser.add_argument("--files", type=int, default=50000)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--repository", type=Path, metavar="DIR", help="keep it there, and use it again")
    parser.add_argument("--against", type=Path, metavar="PROGRAM", help="another interpose, for start-up")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        os.environ["XDG_STATE_HOME"] = f"{scratch}/state"
        top = options.repository or Path(scratch, "repository")
        if not top.exists():
            fill(top, options.commits, options.files)
        Path(scratch, "plain").mkdir()
        measure_start(top, Path(scratch, "plain"), options.runs, options.against)
        measure_review(top, options.runs)


if __name__ == "__main__":
    main()
