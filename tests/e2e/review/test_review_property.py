"""Random file operations give the same tree natively as inside and then applied.

INTERPOSE_SEEDS=200 tries more sequences than the default.
"""

import os
import random
import shutil
from pathlib import Path

from harness import remove_tree
from review.review_support import ReviewCase, tree

OPERATIONS = Path(__file__).with_name("review_operations.py").read_text()
SEEDS = int(os.environ.get("INTERPOSE_SEEDS", "15"))


def operations(seed, count):
    return "python3", "-S", "-c", OPERATIONS, str(seed), str(count)


def linked_names(top):
    names = {}
    for path, (mode, _) in tree(top).items():
        if mode.startswith("-"):
            names.setdefault((top / path).stat().st_ino, []).append(path)
    return [paths for paths in names.values() if len(paths) > 1]


class Property(ReviewCase):
    def populate(self, seed):
        """Fills the workspace and a twin alike. Copying parts the links, as a copy-up would."""
        self.twin = self.root / "twin"
        source = self.root / "source"
        self.interpose("discard")
        for path in (source, self.twin, self.workspace):
            remove_tree(path)
        source.mkdir()
        self.native(*operations(f"start {seed}", 120), cwd=source)
        for path in (self.twin, self.workspace):
            shutil.copytree(source, path, symlinks=True)

    def run_on_both(self, seed):
        self.assertEqual(self.sandbox(*operations(seed, 60)).stdout,
                         self.native(*operations(seed, 60), cwd=self.twin).stdout)

    def test_apply_gives_the_native_tree(self):
        for seed in range(SEEDS):
            with self.subTest(seed=seed):
                self.populate(seed)
                self.run_on_both(seed)
                self.apply("--allow-risky", ".")
                self.assertEqual(tree(self.workspace), tree(self.twin))
                self.assertEqual(self.changes(), {})

    def test_applying_parts_between_runs_changes_nothing_for_the_guest(self):
        for seed in range(SEEDS):
            with self.subTest(seed=seed):
                self.populate(seed)
                rng = random.Random(seed)
                for round_ in range(3):
                    self.run_on_both(f"{seed} {round_}")
                    linked = [path for paths in linked_names(self.twin) for path in paths]
                    paths = [path for path in self.changes() if rng.random() < 0.5 and
                             not any(f"{name}/".startswith(f"{path}/") for name in linked)]
                    if paths:
                        result = self.interpose("apply", "--", *paths, status=None)
                        self.assertIn(result.returncode, (0, 1), result.stderr)
                self.apply("--allow-risky", ".")
                self.assertEqual(tree(self.workspace), tree(self.twin))


class PropertyAsOrdinaryUser(Property):
    ordinary_user = True
