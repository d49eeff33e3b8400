#!/usr/bin/python3
"""Runs Linux Test Project binaries, each in a sandbox of its own, and compares with exceptions.txt.

    tests/ltp/run.py [--interpose PROGRAM] [--jobs N] [--logs DIR] BINARIES [TEST...]

BINARIES is a directory of built tests. Without names it runs those of tests.txt. Run it as an
ordinary user. A skip is not a pass. It exits with 1 if a test that is not excepted does not pass.
"""
import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
OUTCOMES = {0: "pass", 32: "skip", 124: "HANG", 125: "CRASH"}


def names_in(path: Path) -> list[str]:
    return [line.split()[0] for line in path.read_text().splitlines() if line and line[0] != "#"]


def run_test(options: argparse.Namespace, name: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        os.mkdir(f"{scratch}/workspace")
        result = subprocess.run(
            [options.interpose, "run", "--rm", "--workspace", f"{scratch}/workspace",
             "--timeout", "90", "--ro", options.binaries, "--env", "KCONFIG_SKIP_CHECK=1",
             "--env", f"PATH={options.binaries}:/usr/bin:/bin", "--", name],
            env={"HOME": f"{scratch}/home", "XDG_STATE_HOME": scratch, "PATH": "/usr/bin:/bin"},
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            cwd=scratch, check=False)
    if options.logs:
        Path(options.logs, name).write_bytes(result.stdout)
    return OUTCOMES.get(result.returncode, "fail")


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--interpose", type=os.path.abspath,
                        default=str(HERE.parent.parent / "build/bin/interpose"))
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--logs")
    parser.add_argument("binaries", type=os.path.abspath)
    parser.add_argument("tests", nargs="*")
    options = parser.parse_args()
    names = options.tests or names_in(HERE / "tests.txt")
    excepted = names_in(HERE / "exceptions.txt")
    passed = surprises = 0
    with ThreadPoolExecutor(options.jobs) as pool:
        for name, outcome in zip(names, pool.map(lambda name: run_test(options, name), names)):
            passed += outcome == "pass"
            surprises += outcome.isupper() or (outcome != "pass" and name not in excepted)
            if outcome != "pass" or name in excepted:
                print(outcome, name, "(excepted)" if name in excepted else "", flush=True)
    print(f"{passed} of {len(names)} pass")
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
