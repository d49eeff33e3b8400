"""The user's terminal: keys, jobs, sizes and modes, driven through tmux."""

import os
import signal
import time

from harness import wait_until
from screen import INSIDE, OUTSIDE, ScreenCase

# Only the output, and not the echoed command, has the word in one piece.
SLEEPER = "sh -c 'echo sle\"\"eping; exec sleep 1000'"


class Command(ScreenCase):
    def test_the_guest_has_a_pty_of_the_same_size(self):
        self.enter("box sh -c 'tty; stty size; echo via tty > /dev/tty'")
        self.see(r"^/dev/pts/\d+\n30 100\nvia tty$")

    def test_lines_are_edited_and_echoed_once(self):
        self.enter("box sh -c 'stty sane; echo ready; exec sed s/^/got:/'")
        self.see("^ready")
        self.press("a", "b", "x", "BSpace", "c", "Enter")
        self.see("^ready\nabc\ngot:abc$")
        self.press("C-d")
        self.check_status(0)

    def test_ctrl_c_ends_a_command_that_never_reads(self):
        self.enter(f"box {SLEEPER}")
        self.see("^sleeping")
        self.press("C-c")
        self.check_status(130)

    def test_ctrl_c_ends_a_command_that_reads(self):
        self.enter("box sed s/^/got:/")
        self.enter("line")
        self.see("got:line")
        self.press("C-c")
        self.check_status(130)

    def test_ctrl_z_returns_to_the_outer_shell(self):
        for command, sign in ((SLEEPER, "^sleeping"), ("sed s/^/got:/", "got:line")):
            with self.subTest(command):
                self.enter(f"clear; box {command}")
                if "got" in sign:
                    self.enter("line")
                self.see(sign)
                self.press("C-z")
                self.see(rf"Stopped.*\n{OUTSIDE}\Z")
                self.bring_back()
                if "got" in sign:
                    self.enter("again")
                    self.see("got:again")
                self.press("C-c")
                self.check_status(130)

    def test_keys_that_the_command_does_not_read_reach_the_shell(self):
        self.enter("box sleep 0.3")
        self.enter("echo la''ter")
        self.see("^later")

    def test_a_background_job_stops_when_it_reads(self):
        self.enter("set -b; box sed s/^/got:/ &")
        self.see("Stopped")
        self.bring_back()
        self.enter("line")
        self.see("got:line")

    def test_a_pager_outside_keeps_the_keys(self):
        self.enter("box seq 1000 | less")
        self.see("^29\n:")
        self.press("G")
        self.see("^1000")

    def test_a_password_is_read_although_input_is_a_pipe(self):
        self.enter("echo | box bash -c 'read -s -p \"wo\"\"rd: \" x < /dev/tty; echo ${#x} long'")
        self.see("^word:")
        self.enter("secret")
        self.see("^word: 6 long")

    def test_a_resize_is_signalled(self):
        self.enter("box sh -c 'trap \"stty size; exit\" WINCH; echo ready; sleep 1000 & wait'")
        self.see("^ready")
        self.resize(90, 20)
        self.see("^20 90")

    def test_modes_are_restored_on_every_exit(self):
        self.write("raw", "stty raw -echo; echo raw; eval \"$1\"\n")
        self.write("check", 'before=$(stty -g); "$@"; [ "$(stty -g)" = "$before" ] && echo same\n')
        self.write("named", 'echo $$ > ../pid; exec "$@"\n')
        for ending in ("exit", "'kill -9 $$'", "'exec sleep 1000'"):
            with self.subTest(ending):
                self.enter("clear")
                self.see(rf"\A{OUTSIDE}\Z")
                self.enter(f"sh check sh named box sh raw {ending}")
                if "sleep" in ending:
                    self.see("^raw")
                    os.kill(int((self.root / "pid").read_text()), signal.SIGTERM)
                self.see(rf"raw\n[\s\S]*same\n{OUTSIDE}\Z")

    def test_all_output_is_shown_before_the_exit(self):
        self.enter("box seq 100000")
        self.see(rf"^99999\n100000\n{OUTSIDE}\Z")


class Shell(ScreenCase):
    def test_job_control(self):
        self.start_bash()
        self.enter(SLEEPER)
        self.see("^sleeping")
        self.press("C-z")
        self.see(rf"Stopped.*\n{INSIDE}\Z")
        self.enter("bg; jobs")
        self.see("Running")
        self.enter("fg")
        wait_until(lambda: "S+" in self.interpose("exec", "--", "ps", "-C", "sleep", "-o", "stat=").stdout,
                   "the job has the terminal")
        self.press("C-c")
        self.prompt(INSIDE)
        self.enter("exit $?")
        self.check_status(130)

    def test_vim_edits_follows_a_resize_and_suspends(self):
        self.start_bash()
        self.enter("vim -u NONE -N note")
        self.see("^~\n~")
        self.press("i", "hello", "Escape")
        # On Linux too, vim stops drawing if it is resized while it waits for the rest of an escape.
        self.see(r"\Ahello\n(~\n?){28}\Z")
        self.resize(90, 20)
        self.see(r"\Ahello\n(~\n?){18}\Z")
        self.press("C-z")
        self.see(rf"Stopped.*\n{INSIDE}\Z")
        self.enter("fg")
        self.see(r"\Ahello\n~")
        self.enter(":wq")
        self.prompt(INSIDE)
        self.enter("rev note")
        self.see("^olleh")

    def test_vim_alone_suspends_to_the_outer_shell(self):
        self.enter("box vim -u NONE -N")
        self.see("^~\n~")
        self.press("C-z")
        self.see(rf"Stopped.*\n{OUTSIDE}\Z")
        self.enter("fg")
        self.see("^~\n~")
        self.enter(":q")
        self.check_status(0)

    def test_less_searches_a_pipe(self):
        self.enter("box sh -c 'seq 1000 | less'")
        self.see("^29\n:")
        self.enter("/^500")
        self.see(r"\A500\n501")
        self.press("q")
        self.check_status(0)

    def test_top_lists_the_sandbox(self):
        self.enter("box top")
        self.see(r"^Tasks: +2 total[\s\S]* R .* top$")
        self.press("q")
        self.check_status(0)

    def test_htop_lists_the_sandbox_and_gives_the_screen_back(self):
        self.enter("box htop")
        self.see(r"Tasks: \d[\s\S]* htop$[\s\S]*F10Quit")
        self.press("q")
        self.see(rf"\A{OUTSIDE} box htop\n{OUTSIDE}\Z")

    def test_screens_look_as_they_do_outside(self):
        self.write("main.c", "/* ✓ 漢字 */\nint main(void) { return 0; }\n")
        vim = "vim -n -u NONE -i NONE -N -c 'syntax on | set number laststatus=2 | vsplit' main.c"
        # vim comes last, so that it is never resized.
        tmux = (r"tmux -L inner$$ -f /dev/null new -n w cat \; set status-right end \; "
                f'splitw -b "{vim}; tmux kill-server"')
        for command in (vim, tmux):
            outside = None
            for prefix in ("", "box "):
                self.enter(f"clear; TERM=xterm-256color {prefix}{command}")
                self.see(r"main.c +main.c" + (r"[\s\S]*─\n[\s\S]*end\Z" if command == tmux else ""))
                outside = outside or wait_until(self.capture_at_rest, "the screen is at rest")
                self.assertEqual(wait_until(self.capture_at_rest, "the screen is at rest"), outside)
                self.enter(":qa")
                self.prompt(OUTSIDE)

    def capture_at_rest(self):
        first = self.tmux("capture-pane", "-p", "-e")
        time.sleep(0.5)
        return self.tmux("capture-pane", "-p", "-e") == first and first

    def test_tmux_runs_inside(self):
        self.enter("box tmux -f /dev/null new-session 'echo nes\"\"ted; read x'")
        self.see("^nested")
        self.press("Enter")
        self.check_status(0)
