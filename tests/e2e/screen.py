"""A user's terminal: bash in a tmux server of the test's own."""

import re
import shlex

from harness import Case, wait_until

OUTSIDE = "outside>"
INSIDE = "inside>"


class ScreenCase(Case):
    def setUp(self):
        super().setUp()
        self.environment["SHELL"] = "/bin/bash"
        self.write("inside.rc", f"PS1='{INSIDE} '\n")
        words = shlex.join(map(str, self.command("run", "--quiet", *self.run_options, "--")))
        self.write(self.root / "box", f'#!/bin/sh\nexec {words} "$@"\n', 0o755)
        self.write(self.root / "outside.rc", f"PS1='{OUTSIDE} '; PATH=$PATH:{self.root}\n")
        self.tmux("new-session", "-d", "-x", "100", "-y", "30", "-e", "TERM=xterm", "bash",
                  "--rcfile", self.root / "outside.rc")
        self.addCleanup(self.tmux, "kill-server", status=None)
        self.prompt(OUTSIDE)

    def tmux(self, *arguments, **options):
        server = ["tmux", "-f", "/dev/null", "-S", self.root / "tmux"]
        return self.native(*server, *arguments, **options).stdout

    def screen(self):
        return "\n".join(map(str.rstrip, self.tmux("capture-pane", "-p", "-J").split("\n"))).strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, line):
        """Types a line. In the outer shell, `box COMMAND` runs a command in a sandbox."""
        self.tmux("send-keys", "-l", "--", line + "\r")

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def see(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.screen(), re.MULTILINE), pattern)
        except AssertionError as error:
            raise AssertionError(f"{error} is on this screen:\n{self.screen()}") from None

    def prompt(self, which):
        self.see(which + r"\Z")

    def bring_back(self):
        """fg, in the outer shell. bash names the job before it gives it the terminal."""
        self.enter("fg")
        wait_until(lambda: "interpose" in self.tmux("display", "-p", "#{pane_current_command}"),
                   "the sandbox has the terminal")

    def check_status(self, status):
        """Waits for the outer shell, and checks how its last command ended."""
        self.prompt(OUTSIDE)
        self.enter("echo status $?")
        self.assertEqual(int(self.see(rf"^status (\d+)\n{OUTSIDE}\Z")[1]), status)

    def start_bash(self):
        self.enter("box bash --rcfile inside.rc")
        self.prompt(INSIDE)
