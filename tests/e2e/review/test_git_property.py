"""Random git commands on both sides, with runs, applies and discards between them, lose nothing.

INTERPOSE_SEEDS=300 tries more sequences than the default, and INTERPOSE_SEED names the first.
"""

import os
import random

from harness import remove_tree
from review.git_case import GitCase

FIRST = int(os.environ.get("INTERPOSE_SEED", "0"))
SEEDS = int(os.environ.get("INTERPOSE_SEEDS", "4"))
STEPS = 12
BRANCHES = ("main", "one", "two")
QUESTIONS = {
    "commits": "git rev-list --all --reflog",
    "refs": "git for-each-ref --format='%(refname)=%(objectname)' refs/heads refs/tags",
    "stashes": "git stash list --format=%H",
    "reflog": "git reflog --format=%H",
    "staged": "git diff --cached --name-only --no-renames",
    "head": "git symbolic-ref -q HEAD || true",
}
# fsck fails the script, and is otherwise silent.
REPORT = "git fsck --no-dangling >&2\n" + "".join(
    f"echo {name} $({command})\n" for name, command in QUESTIONS.items())


def command(choice, side):
    word = f"{side}{choice.getrandbits(32):x}"
    file = choice.choice([f"{side}-1", f"{side}-2", f"{side}-dir/3", "a"])
    edit = f"mkdir -p {side}-dir; echo {word} >> {file}"
    branch = choice.choice(BRANCHES)
    return choice.choices(*zip(
        (f"{edit}; git add {file}; git commit -m {word}", 8),
        (f"{edit}; git add {file}; git commit --amend -m {word}", 2),
        (f"{edit}; git add {file}", 2),
        (edit, 1),
        ("touch b; git status", 1),
        (f"{edit}; git stash -u -m {word}", 2),
        ("git stash pop || git reset --hard", 1),
        (f"git switch {branch} || git switch -c {branch}", 3),
        ("git switch --detach", 0.3),
        (f"git branch -D {branch}", 0.5),
        (f"git rebase {branch} || git rebase --abort", 1.5),
        (f"git merge --no-edit interpose/default/{branch} || git merge --abort", 1.5),
        (f"git reset --{choice.choice(['hard', 'soft', 'mixed'])} HEAD~", 2),
        ("git gc --prune=now", 1),
        ("git reflog expire --expire=now HEAD $(git for-each-ref --format='%(refname)' refs/heads);"
         "git gc --prune=now", 0.7),
        (f"git tag -f v{choice.randrange(2)}", 1),
    ))[0]


def parse(text):
    return [{name: words for name, *words in map(str.split, part.splitlines())}
            for part in text.split("--\n")]


class Property(GitCase):
    def work(self, choice, side):
        """What that side has before some commands, and after them."""
        commands = [command(choice, side) for _ in range(choice.randint(1, 3))]
        self.story.append(f"{side}: " + "\n    ".join(commands))
        quiet = "".join(f"({text}) > /dev/null 2>&1 || true\n" for text in commands)
        script = f"{REPORT}echo --\n{quiet}{REPORT}"
        return parse(self.shell(script) if side == "guest" else self.host(script))

    def look_at_host(self):
        objects = "echo objects $(git cat-file --batch-all-objects --batch-check='%(objectname)')"
        return parse(self.host(REPORT + objects))[0]

    def check_run(self, choice):
        host = self.look_at_host()
        before, after = self.work(choice, "guest")
        self.assertEqual(self.look_at_host(), host)
        # An index paired with another's HEAD would show as staged files that nobody staged.
        self.assertIn(before["staged"], (host["staged"], *self.staged))
        self.assertLessEqual(self.made, set(before["commits"]) | set(host["commits"]) | self.had)
        self.had |= set(host["commits"])
        self.seen |= set(before["commits"]) | set(after["commits"])
        self.made = set(after["commits"])
        self.staged = [after["staged"], *([host["staged"]] if before["staged"] == host["staged"] else [])]

    def check_apply(self):
        (guest,) = parse(self.shell(REPORT))
        self.seen |= set(guest["commits"])
        before = self.look_at_host()
        self.had |= set(before["commits"])
        result = self.interpose("apply", status=None)
        self.story.append(f"apply: {result.returncode}\n{result.stderr}")
        self.assertIn(result.returncode, (0, 1))
        self.assertNotIn("failed", result.stderr)
        after = self.look_at_host()
        for kind in ("objects", "commits", "stashes"):
            self.assertLessEqual(set(before[kind]), set(after[kind]), kind)
        self.assertEqual(after["reflog"][len(after["reflog"]) - len(before["reflog"]):], before["reflog"])
        self.assertLessEqual(set(after["staged"]), set(before["staged"]) | set(guest["staged"]))
        for ref in set(before["refs"]) - set(after["refs"]):
            name, old = ref.split("=")
            history = self.git("rev-list", "--ignore-missing", name).split()
            self.assertTrue(old in history or old in self.seen,
                            f"{name} lost a commit that the sandbox never had")
        missing = set(guest["commits"]) - set(after["commits"]) - self.had
        missing |= set(guest["stashes"]) - set(after["stashes"]) - self.had
        if missing:
            self.assertIn("in conflict: it undoes", result.stderr)
            self.assertLessEqual(missing, set(parse(self.shell(REPORT))[0]["commits"]))
        self.had |= set(after["commits"])
        self.staged = [guest["staged"], after["staged"]]

    def check_discard(self):
        before = self.look_at_host()
        self.story.append("discard")
        self.interpose("discard")
        self.assertEqual(self.look_at_host(), before)
        self.made, self.staged = set(), []

    def play(self, choice):
        self.story, self.staged = [], []
        self.made, self.seen, self.had = set(), set(), set()
        for step in [*choice.choices(["guest", "host", "apply", "discard"], [8, 7, 4, 1], k=STEPS), "apply"]:
            if step == "host":
                self.had |= set(self.work(choice, "host")[1]["commits"])
            elif step == "guest":
                self.check_run(choice)
            else:
                self.check_apply() if step == "apply" else self.check_discard()

    def test_sequences(self):
        start = self.workspace
        for seed in range(FIRST, FIRST + SEEDS):
            self.workspace = self.root / f"seed-{seed}"
            self.native("cp", "-a", start, self.workspace, cwd=start)
            with self.subTest(seed=seed):
                try:
                    self.play(random.Random(seed))
                except AssertionError as error:
                    raise AssertionError("\n".join([*self.story, str(error)])) from error
            remove_tree(self.workspace)
