"""The usual tools that read /proc and /sys, and the calls about the machine."""

import os
import socket

from harness import Case

SLEEPER = 'sleep 1000 3< held & until [ "$(ps -o s=,comm= -p $!)" = "S sleep" ]; do :; done; '


class Tools(Case):
    def setUp(self):
        super().setUp()
        self.write("held", "text")

    def test_ps_sees_the_sandbox_and_nothing_else(self):
        rows = [row.split() for row in self.shell(SLEEPER + "ps -eo pid=,ppid=,s=,rss=,comm=")
                .splitlines()]
        self.assertEqual([row[4] for row in rows[1:]], ["sh", "sleep", "ps"])
        _, shell, sleeper, lister = rows
        self.assertEqual((sleeper[1], sleeper[2], lister[2]), (shell[0], "S", "R"))
        self.assertGreater(int(sleeper[3]), 0)

    def test_pgrep_and_pmap(self):
        output = self.shell(SLEEPER + "pmap -x $(pgrep -f '^sleep 1000')")
        self.assertRegex(output, r"sleep 1000\n[\s\S]*[1-9]\d* +\d+ r-x-- libc[\s\S]*\[ stack \]")

    def test_lsof_finds_who_holds_a_file(self):
        result = self.sandbox("sh", "-ec", SLEEPER + "lsof held; lsof -p $! -a -d cwd,txt")
        self.assertRegex(result.stdout, r"sleep .* 3r +REG .* 4 +\d+ held\n")
        self.assertRegex(result.stdout, rf"cwd +DIR .* {self.workspace}\n.* txt +REG .*/sleep\n")
        self.assertEqual(result.stderr, "")

    def test_lsof_finds_a_listener(self):
        script = ("import socket, os; s = socket.create_server(('127.0.0.1', 8123)); "
                  "os.system('lsof -nP -i :8123')")
        self.assertIn("TCP 127.0.0.1:8123 (LISTEN)", self.sandbox("python3", "-c", script).stdout)

    def test_process_substitution(self):
        script = "paste <(echo a) <(echo b); cat /dev/fd/5 5< held"
        self.assertEqual(self.sandbox("bash", "-c", script).stdout, "a\tb\ntext")

    def test_the_machine_is_described_consistently(self):
        script = ("nproc; getconf _NPROCESSORS_ONLN; grep -c ^processor /proc/cpuinfo; "
                  "lscpu -p=cpu | grep -vc '#'")
        self.assertEqual(self.shell(script).split(), [str(len(os.sched_getaffinity(0)))] * 4)
        self.assertRegex(self.shell("free; uptime; vmstat; df ."), r"Mem: +[1-9][\s\S]*load average")

    def test_a_new_host_name_stays_inside(self):
        if os.geteuid() != 0:
            self.skipTest("needs root")
        before = socket.gethostname()
        script = "cd /proc/sys/kernel; hostname one; cat hostname; echo two > hostname; uname -n"
        self.assertEqual(self.shell(script), "one\ntwo\n")
        self.assertEqual(socket.gethostname(), before)
