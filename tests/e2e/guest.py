"""guest.py WAY PROGRAM [CASE...]: runs a program of tests/guest in a sandbox, in one of the WAYS."""

import shutil
import sys

import harness
from harness import BUILD, Case

WAYS = {
    "inside": {},
    "unpatched": harness.WAYS["Unpatched"],
    "strict": {"run_options": ("--strict", "--diagnostic", "slot-copies")},
    "ordinary": {**harness.WAYS["WithoutNamespaces"], "directory": "/tmp"},
}


def run(way, name, *cases):
    case = type(way, (Case,), {"directory": ".", **WAYS[way]})()
    case.setUp()
    try:
        program = shutil.copy(BUILD / "tests/guest" / name, case.workspace)
        return case.sandbox("env", "-C", case.directory, program, *cases, status=None,
                            stdout=None, stderr=None, timeout=None).returncode
    finally:
        case.doCleanups()


if __name__ == "__main__":
    sys.exit(run(*sys.argv[1:]))
