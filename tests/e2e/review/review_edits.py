"""review_edits.py SEED NAME COUNT: random edits and renames, as a person makes them.

Each line that it writes is unique. It prints those of the lines that it destroys on purpose.
"""

import os
import random
import sys
from pathlib import Path


def edit(rng, line):
    files = sorted(path for path in Path().rglob("*") if path.is_file())
    folders = sorted(path for path in Path().rglob("*") if path.is_dir())
    fresh = rng.choice([Path(), *folders]) / rng.choice("abcdefgh")
    action = rng.choice(["insert", "insert", "save", "create", "delete", "rename", "rename", "move folder"])
    if action == "move folder":
        folder = rng.choice(folders or [fresh])
        if folder.is_dir() and not fresh.exists() and folder not in fresh.parents:
            folder.rename(fresh)
    elif action == "create" or not files:
        if not fresh.exists():
            fresh.write_text(line)
    elif action == "delete":
        print((file := rng.choice(files)).read_text(), end="")
        file.unlink()
    elif action == "rename":
        if not fresh.exists():
            rng.choice(files).rename(fresh)
    else:
        lines = (file := rng.choice(files)).read_text().splitlines(keepends=True)
        lines.insert(rng.randint(0, len(lines)), line)
        target = file if action == "insert" else Path("saving")
        target.write_text("".join(lines))
        os.replace(target, file)


if __name__ == "__main__":
    generator = random.Random(f"{sys.argv[1]} {sys.argv[2]}")
    for number in range(int(sys.argv[3])):
        edit(generator, f"{sys.argv[2]} {number}\n")
