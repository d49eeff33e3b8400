"""What a guest can do to the user's terminal, which here is a pty whose master the test holds."""

import fcntl
import json
import os
import re
import select
import signal
import subprocess
import termios
import time
import tty
from pathlib import Path

from harness import Case, descendants, part_of, process_file, wait_until

WRITE_CLIPBOARD = r"printf '<\033]52;c;aGk=\a>'"
READ_CLIPBOARD = r"printf '<\033]52;c;?\a>'"
ANSWERS = {b"\033[5n": b"\033[0n", b"\033[6n": b"\033[7;9R", b"\033[c": b"\033[?62c",
           b"\033]52;c;?\a": b"\033]52;c;c2VjcmV0\a"}
QUERY = re.compile(b"|".join(map(re.escape, ANSWERS)))
# Stands for the user's shell: it outlives interpose, and is there when that stops.
SHELL = ("sh", "-mc", '"$@"; echo "status $?"; exec sleep 1000', "sh")


class TerminalCase(Case):
    def setUp(self):
        super().setUp()
        self.master, self.slave = os.openpty()
        self.addCleanup(os.close, self.master)
        self.addCleanup(os.close, self.slave)
        self.shown = b""
        self.answered = 0

    def on_terminal(self, *words):
        return self.spawn(words, stdin=self.slave, stdout=self.slave, stderr=self.slave,
                          start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))

    def begin(self, script, *flags, command="run"):
        return self.on_terminal(*SHELL, *self.command(command, *flags, "--", "bash", "-c", script))

    def read_until(self, pattern, delay=0.0, typed=b""):
        """Answers each query after a delay, in which the user types."""
        def step():
            while select.select([self.master], [], [], 0)[0]:
                self.shown += os.read(self.master, 1 << 16)
            for query in QUERY.finditer(self.shown, self.answered):
                time.sleep(delay)
                os.write(self.master, (typed if query[0] == b"\033[c" else b"") + ANSWERS[query[0]])
                self.answered = query.end()
            return re.search(pattern, self.shown)
        return wait_until(step, f"the terminal shows {pattern}")

    def show(self, script, *flags, command="run", **options):
        self.begin(script, *flags, command=command)
        self.read_until(rb"status \d+", **options)
        return self.shown

    def left_for_the_shell(self):
        tty.setcbreak(self.slave, termios.TCSANOW)
        return os.read(self.slave, 4096) if select.select([self.slave], [], [], 0.2)[0] else b""


class Output(TerminalCase):
    def test_the_clipboard_is_out_of_reach_and_the_summary_gives_the_flag(self):
        shown = self.show(f"stty raw; {WRITE_CLIPBOARD}; {READ_CLIPBOARD}")
        self.assertRegex(shown, rb"\A<><>interpose: [^\n]*--clipboard\r\n")

    def test_the_flag_allows_writing_alone(self):
        shown = self.show(f"stty raw; {WRITE_CLIPBOARD}; {READ_CLIPBOARD}", "--clipboard")
        self.assertEqual(shown, b"<\033]52;c;aGk=\a><>status 0\r\n")

    def test_an_untrusted_repository_cannot_allow_it(self):
        self.write(".interpose.json", '{"clipboard": true}')
        self.assertRegex(self.show(WRITE_CLIPBOARD), rb"ignoring clipboard[^\033]*<>")

    def test_audit_names_it(self):
        audit = json.loads(self.interpose("audit", "--json", "--clipboard", status=None).stdout)
        self.assertIn("clipboard", [finding["id"] for finding in audit["audits"][0]["findings"]])

    def joined(self, *flags):
        self.start_shell("echo ready; read line", flags=flags)
        return self.show(WRITE_CLIPBOARD, command="exec")

    def test_exec_is_filtered_whatever_an_earlier_run_allowed(self):
        self.sandbox("true", flags=["--clipboard"])
        self.assertIn(b"<>", self.joined())

    def test_exec_has_the_sandbox_s_clipboard(self):
        self.assertIn(b"<\033]52;c;aGk=\a>", self.joined("--clipboard"))

    def test_trace_shows_no_control_from_an_argument(self):
        shown = self.show(WRITE_CLIPBOARD + r"; : > $'\e]0;\302\235'", "-e", "write,openat", command="trace")
        self.assertIn(b"<>", shown)
        self.assertNotRegex(shown, b"[\033\235]")

    def test_every_way_to_the_pty_is_filtered(self):
        shown = self.show(r"printf '<\033' >&2; sleep 0.05; printf ']52;c;' > /dev/tty; printf 'aGk=\a>' >&0")
        self.assertIn(b"<>", shown)

    def test_a_pipe_can_ask_for_the_clipboard_but_the_answer_is_taken_out(self):
        script = f"stty raw -echo; sleep 0.2; {READ_CLIPBOARD}; read -rd $'\\a' got; echo \"got ${{got:1}}.\""
        self.on_terminal("sh", "-c", '"$@" | cat', "sh", *self.command("run", "--", "bash", "-c", script))
        self.assertEqual(self.read_until(rb"got (.*)\.")[1], b"]52;")

    def test_the_summary_cannot_be_concealed(self):
        shown = self.show(r"touch new; printf '\033[?1049h\033[8m\033(0\033[?2026h\033]0;unended'")
        self.assertRegex(shown, rb"2026h\033\[\?2026l\033\[\?1049l\033\[0m\033\(Binterpose: ")

    def test_modes_are_undone_though_the_sentry_is_killed(self):
        process = self.begin(r"printf '\033[?25lready'; sleep 1000")
        self.read_until(b"ready")
        os.kill(part_of(process, "sentry"), signal.SIGKILL)
        self.read_until(rb"ready\033\[\?25hinterpose: ")

    def test_the_filter_is_confined_starts_late_and_is_not_done_without(self):
        process = self.begin(r"stty -echo; for i in 1 2 3; do echo step $i; read; printf '\033[1m'; done")
        self.read_until(b"step 1")
        self.assertNotIn("interpose-termi\n", [process_file(pid, "comm") for pid in descendants(process.pid)])
        os.write(self.master, b"\r")
        self.read_until(rb"\033\[1mstep 2")
        self.assertIn("Seccomp:\t2", process_file(part_of(process, "terminal"), "status"))
        os.kill(part_of(process, "terminal"), signal.SIGKILL)
        os.write(self.master, b"\r\r")
        self.read_until(rb"\?\[1mstep 3[\s\S]*interpose: control characters were shown as \?")


class OrdinaryOutput(Output):
    ordinary_user = True
    namespaces = False


class Replies(TerminalCase):
    def test_a_guest_that_listens_is_answered_even_if_it_asked_first(self):
        shown = self.show(r"printf '\033[6n'; sleep 0.1; read -rsdR got; echo got ${got:2}.")
        self.assertIn(b"got 7;9.", shown)

    def test_a_guest_that_never_listens_leaves_the_keys_and_no_reply(self):
        os.write(self.master, b"typed")
        self.assertNotRegex(self.show(r"printf '\033[6n\033[c'"), QUERY)
        self.assertEqual(self.left_for_the_shell(), b"typed")

    def test_late_replies_are_dropped(self):
        self.assertIn(b"\033[6n", self.show(r"stty raw; printf '\033[5n\033[c\033[5n\033[6n'", delay=0.1))
        self.assertEqual(self.left_for_the_shell(), b"")

    def test_they_are_dropped_when_the_command_stops_too(self):
        self.assertRegex(self.show(r"stty raw; printf '\033[c'; kill -STOP $$", "--timeout", "3", delay=0.1),
                         rb"\033\[c[\s\S]*status 148")
        self.assertEqual(self.left_for_the_shell(), b"")

    def test_text_typed_among_them_is_kept_where_the_host_allows(self):
        setting = Path("/proc/sys/dev/tty/legacy_tiocsti")
        allowed = os.geteuid() == 0 or not setting.exists() or setting.read_text() == "1\n"
        self.show(r"stty raw; printf '\033[c'", delay=0.5, typed=b"typed")
        self.assertEqual(self.left_for_the_shell(), b"typed" if allowed else b"")

    def test_a_terminal_that_never_answers_holds_up_the_exit_only_briefly(self):
        process = self.on_terminal(*self.command("run", "--", "sh", "-c", r"stty raw; printf '\033[c'"))
        self.assertEqual(process.wait(30), 0)


class Stalled(TerminalCase):
    FLOOD = ("sh", "-c", "touch new; stty raw; exec yes")

    def wait_until_full(self):
        wait_until(lambda: not select.select([], [self.slave], [], 0)[1], "the terminal is full")

    def test_the_timeout_holds(self):
        before = termios.tcgetattr(self.slave)
        process = self.on_terminal(*self.command("run", "--timeout", "1", "--", *self.FLOOD))
        self.assertEqual(process.wait(20), 124)
        self.assertEqual(termios.tcgetattr(self.slave), before)

    def test_sigterm_ends_a_run_a_trace_and_a_summary(self):
        termios.tcflow(self.slave, termios.TCOOFF)
        processes = [self.spawn(self.command(command, "--name", name, "--", *words), stdin=subprocess.DEVNULL,
                                stdout=self.slave, stderr=self.slave)
                     for command, name, words in (("run", "a", ["yes"]), ("trace", "b", ["yes"]),
                                                  ("run", "c", ["touch", "new"]))]
        for process in processes:
            wait_until(lambda: int(re.search(r"SigCgt:\t(\w+)", process_file(process.pid, "status"))[1], 16)
                       >> signal.SIGTERM - 1 & 1, "interpose takes signals")
        time.sleep(1)
        for process in processes:
            self.assertIsNone(process.poll())
            process.terminate()
        self.assertEqual([process.wait(20) for process in processes], [143, 143, 0])

    def test_otherwise_a_pause_loses_nothing(self):
        self.begin("seq 30000", "--timeout", "1h")
        self.wait_until_full()
        time.sleep(3)
        self.read_until(b"status 0")
        self.assertEqual(self.shown.split()[:-2], [b"%d" % number for number in range(1, 30001)])
