"""The released interpose, built from this repository's history, for tests of what it stored."""

import fcntl
import functools
import subprocess
import unittest

from harness import BUILD, SOURCE

COMMIT = "2168574673b0e82e8b5b48cca33d2952dca2ac0b"
TOP = BUILD / "released"
TARGETS = ("interpose", "interpose-sentry", "interpose-stub", "interpose-tools")


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


@functools.cache
def program():
    if subprocess.run(["git", "cat-file", "-e", COMMIT], cwd=SOURCE, check=False).returncode:
        raise unittest.SkipTest("this checkout lacks the released commit")
    TOP.mkdir(exist_ok=True)
    with open(TOP / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (TOP / "built").exists():
            call("tar", "-xC", TOP, input=call("git", "archive", "--prefix=source/", COMMIT, cwd=SOURCE))
            call("cmake", "-S", TOP / "source", "-B", TOP / "build", "-DCMAKE_BUILD_TYPE=Debug",
                 "-DCMAKE_C_FLAGS_DEBUG=", "-DINTERPOSE_TESTS=OFF")
            call("cmake", "--build", TOP / "build", "--parallel", "2", "--target", *TARGETS)
            (TOP / "built").touch()
    return TOP / "build/bin/interpose"
