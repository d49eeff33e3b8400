"""review_operations.py SEED COUNT: random file operations in the current directory.

The operations depend on the seed alone. Each one's outcome is printed, so that two runs compare.
"""

import errno
import os
import random
import shutil
import sys

NAMES = ["a", "b", "c d", ".wh.a"]


def write(path, mode, data, offset=0):
    with open(path, mode) as file:
        file.seek(offset)
        file.write(data)


def remove_all(path):
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)


def operate(rng):
    first, second = ("/".join(rng.choices(NAMES, k=rng.choice([1, 1, 2, 2, 3]))) for _ in "12")
    data = rng.randbytes(rng.choice([0, 1, 20, 5000]))
    offset = rng.choice([0, 3, 100000])
    mode = rng.choice([0o700, 0o755, 0o750]) if os.path.isdir(first) else rng.choice([0o600, 0o755])
    name, action = rng.choice([
        ("create", lambda: write(first, "wb", data)),
        ("create", lambda: write(first, "wb", data)),
        ("append", lambda: write(first, "ab", data)),
        ("overwrite", lambda: write(first, "r+b", data, offset)),
        ("truncate", lambda: os.truncate(first, offset)),
        ("mkdir", lambda: os.mkdir(first)),
        ("mkdirs", lambda: os.makedirs(first)),
        ("unlink", lambda: os.unlink(first)),
        ("rmdir", lambda: os.rmdir(first)),
        ("remove all", lambda: remove_all(first)),
        ("rename", lambda: os.rename(first, second)),
        ("rename", lambda: os.rename(first, second)),
        ("symlink", lambda: os.symlink(second, first)),
        ("link", lambda: os.link(first, second, follow_symlinks=False)),
        ("chmod", lambda: os.chmod(first, mode)),
        ("touch", lambda: os.utime(first)),
    ])
    try:
        action()
        outcome = "done"
    except OSError as error:
        outcome = errno.errorcode[error.errno]
    print(name, first, second, outcome, sep=" | ")


if __name__ == "__main__":
    generator = random.Random(sys.argv[1])
    for _ in range(int(sys.argv[2])):
        operate(generator)
