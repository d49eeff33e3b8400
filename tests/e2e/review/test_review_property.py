"""Random file operations give the same tree natively as inside and then applied, and can be undone.
Random edits by the host and two sandboxes lose no line.

INTERPOSE_SEEDS=200 tries more sequences than the default, from INTERPOSE_SEED on.
"""

import json
import os
import random
import shutil
from pathlib import Path

from harness import TIMEOUT, remove_tree
from review.review_support import ReviewCase, across_file_systems, contents, tree

OPERATIONS = Path(__file__).with_name("review_operations.py").read_text()
EDITS = Path(__file__).with_name("review_edits.py").read_text()
FIRST_SEED = int(os.environ.get("INTERPOSE_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("INTERPOSE_SEEDS", "4")))


def operations(seed, count):
    return "python3", "-S", "-c", OPERATIONS, str(seed), str(count)


def edits(seed, name):
    return "python3", "-S", "-c", EDITS, str(seed), name, "6"


def lines_in(files):
    return {line for text in files.values() for line in text.splitlines()}


def linked_names(top):
    names = {}
    for path, (mode, _) in tree(top).items():
        if mode.startswith("-"):
            names.setdefault((top / path).stat().st_ino, []).append(path)
    return [paths for paths in names.values() if len(paths) > 1]


@across_file_systems
class Property(ReviewCase):
    def populate(self, seed):
        """Fills the workspace and a twin alike. Copying parts the links, as a copy-up would."""
        self.twin = self.root / "twin"
        source = self.root / "source"
        self.interpose("discard")
        self.undo("--forget")
        for path in (source, self.twin, self.workspace):
            remove_tree(path)
        source.mkdir()
        self.native(*operations(f"start {seed}", 120), cwd=source)
        for path in (self.twin, self.workspace):
            shutil.copytree(source, path, symlinks=True)

    def run_on_both(self, seed):
        self.assertEqual(self.sandbox(*operations(seed, 60)).stdout,
                         self.native(*operations(seed, 60), cwd=self.twin).stdout)

    def part_applied_links(self, changes, linked):
        """A rename can bring in a linked file that was not named. A copy-up will then part it."""
        for change in changes:
            if change["status"] == "applied" and change["path"] in linked:
                path = self.twin / change["path"]
                os.replace(shutil.copy(path, self.root / "parted"), path)
                self.hand_over()

    def test_apply_gives_the_native_tree(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.populate(seed)
                self.run_on_both(seed)
                self.apply("--allow-risky", ".")
                self.assertEqual(tree(self.workspace), tree(self.twin))
                self.assertEqual(self.changes(), {})

    def test_applying_parts_between_runs_changes_nothing_for_the_guest(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.populate(seed)
                rng = random.Random(seed)
                for round_ in range(3):
                    self.run_on_both(f"{seed} {round_}")
                    linked = [path for paths in linked_names(self.twin) for path in paths]
                    paths = [path for path in self.changes() if rng.random() < 0.5 and
                             not any(f"{name}/".startswith(f"{path}/") for name in linked)]
                    if paths:
                        result = self.interpose("apply", "--json", "--", *paths, status=None)
                        self.assertIn(result.returncode, (0, 1), result.stderr)
                        self.part_applied_links(json.loads(result.stdout)["changes"], linked)
                self.apply("--allow-risky", ".")
                self.assertEqual(tree(self.workspace), tree(self.twin))

    def test_undo_reverses_any_applies_and_discards(self):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.populate(seed)
                rng = random.Random(seed)
                self.run_on_both(seed)
                before = tree(self.workspace)
                for _ in range(3):
                    paths = [path for path in self.changes() if rng.random() < 0.3]
                    self.interpose(rng.choice(["apply", "apply", "discard"]), "--", *paths, status=None)
                self.apply("--allow-risky", ".", status=None)
                while (result := self.interpose("undo", status=None)).returncode == 0:
                    pass
                self.assertIn("nothing to undo", result.stderr)
                self.assertEqual(tree(self.workspace), before)
                self.assertEqual(self.view(), self.listing(self.twin))
                self.apply("--allow-risky", ".")
                self.assertEqual(tree(self.workspace), tree(self.twin))

    def seen_in(self, name):
        return set(self.shell("find . -type f -exec cat {} +", flags=["--name", name]).splitlines())

    def test_the_host_and_two_sandboxes_lose_no_line(self):
        names = ("one", "two")
        for seed in SEEDS:
            with self.subTest(seed=seed):
                remove_tree(self.workspace)
                remove_tree(self.state / "interpose")
                for path in ("a", "b", "c/a", "c/b", "c/d/a", "e/a"):
                    self.write(path, "".join(f"{path} {number}\n" for number in range(12)))
                deleted, written = set(), {}
                for name in names:
                    said = self.sandbox(*edits(seed, name), flags=["--name", name]).stdout
                    deleted.update(said.splitlines())
                    written[name] = {line for line in self.seen_in(name) if line.startswith(name)}
                self.native(*edits(seed, "host"))
                before = tree(self.workspace)
                must_stay = lines_in(contents(self.workspace)) - deleted

                for process in [self.start("apply", "--name", name) for name in names]:
                    self.assertIn(process.wait(TIMEOUT), (0, 1), process.stderr.read())
                applied = lines_in(contents(self.workspace))
                self.assertEqual(must_stay - applied, set())
                for name in names:
                    self.assertEqual(written[name] - applied - self.seen_in(name), set())

                records = self.state.glob("interpose/overlays/*/.undo-*/*")
                for record in sorted(records, key=lambda path: -path.stat().st_mtime_ns):
                    self.undo("--name", record.parent.name.removeprefix(".undo-"))
                self.assertEqual(tree(self.workspace), before)
                for name in names:
                    self.assertEqual(written[name] - self.seen_in(name), set())
