"""The fast paths are taken, by the counts of --diagnostic statistics. Nothing here is timed."""

import re
import shutil

from harness import BUILD, SOURCE, Case


class FastPaths(Case):
    def counts(self, *command, switches=()):
        """Of calls, traps and crossings."""
        flags = [f"--diagnostic={switch}" for switch in ("statistics", *switches)]
        summary = self.sandbox(*command, flags=flags).stderr
        return map(int, re.search(r"(\d+) calls: (\d+) trapped, (\d+) crossed", summary).groups())

    def shapes(self, *switches):
        program = shutil.copy(BUILD / "tests/guest/patch_test", self.workspace)
        return self.counts(program, "shapes_are_patched_while_other_threads_run_them",
                           switches=switches)

    def test_every_shape_of_site_stops_trapping(self):
        calls, traps, crossings = self.shapes()
        self.assertGreater(calls, 90000)
        self.assertLess(traps, calls / 50)
        self.assertLess(crossings, calls / 50)

    def test_the_switches_turn_them_off(self):
        calls, traps, crossings = self.shapes("no-patching", "no-shortcuts")
        self.assertEqual((traps, crossings), (calls, calls))

    def test_a_repeated_lookup_does_not_cross(self):
        calls, _, crossings = self.counts("bash", "-c", "for i in {1..5000}; do test ! -e /usr/x; done")
        self.assertLess(crossings, calls / 10)

    def test_reading_small_files_crosses_less(self):
        names = [self.write(f"file{number}", "text").name for number in range(500)]
        _, _, crossings = self.counts("cat", *names)
        _, _, slow_crossings = self.counts("cat", *names, switches=("no-shortcuts",))
        self.assertLess(crossings, slow_crossings - 500)

    def test_readers_on_many_cores_get_each_cold_file_and_no_masked_one(self):
        for number in range(1000):
            self.write(f"tree/{number % 10}/{number}.txt", f"{number}\n")
            self.write(f"tree/{number % 10}/{number}.key", "secret\n")
        lines = self.shell("find tree -type f | xargs -P 4 -n 250 grep -H '' --line-buffered",
                           flags=("--mask", "*.key"))
        expected = [f"tree/{number % 10}/{number}.txt:{number}" for number in range(1000)]
        self.assertCountEqual(lines.splitlines(), expected)

    def write_tree(self):
        for number in range(2000):
            self.write(f"tree/{number % 40}/{number}.txt", f"{number}\n")

    def test_a_scan_crosses_for_directories_rather_than_files(self):
        self.write_tree()
        for command in (("find", "tree", "-size", "+1000"), ("grep", "-rv", "[0-9]*", "tree", "-L")):
            _, _, crossings = self.counts("sh", "-c", '"$@" >/dev/null; true', "-", *command)
            self.assertLess(crossings, 1400, command)

    def test_changes_in_the_middle_of_a_scan_of_host_files(self):
        program = shutil.copy(BUILD / "tests/guest/scan_test", self.workspace)
        tree = self.workspace / "tree"
        tree.mkdir()
        self.native(program, "helper_make_tree", cwd=tree)
        source = (SOURCE / "tests/guest/file/scan_test.c").read_text()
        for case in re.findall(r"^TEST\((\w+)\)", source, re.M):
            result = self.sandbox(program, case, flags=("--rm", "--env", f"TREE={tree}"))
            self.assertEqual(result.stdout, f"ok {case}\n")

    def test_a_scan_reports_no_masked_file_that_it_left_alone(self):
        self.write_tree()
        for number in range(40):
            self.write(f"tree/{number}/{number}.key", "secret")
        result = self.sandbox("grep", "-rh", "--include=*.txt", "", "tree", flags=("--mask", "*.key"))
        self.assertCountEqual(map(int, result.stdout.split()), range(2000))
        self.assertNotIn(".key", result.stderr)

    def test_a_host_edit_reaches_a_scan_that_has_paused(self):
        self.write_tree()
        self.write("scan.py", """import os, sys
paths = [entry.path for entry in os.scandir("tree/0")]
for path in paths[:30]:
    open(path).close()
print("ready", flush=True)
sys.stdin.readline()
print({open(path).read() for path in paths[30:]})""")
        process = self.start_shell("python3 scan.py")
        for path in (self.workspace / "tree/0").iterdir():
            path.write_text("new")
        self.assertEqual(process.communicate("\n")[0], "{'new'}\n")

    def test_a_loader_in_heavy_use_can_be_leased_and_rewritten(self):
        self.use("cc")
        self.write("main.c", "int main(void) { return 0; }")
        self.native("cc", "main.c", f"-Wl,--dynamic-linker={self.workspace}/loader")
        shutil.copy("/lib64/ld-linux-x86-64.so.2", self.workspace / "loader")
        output = self.shell("""
            sed 's/cannot be preloaded/CANNOT BE PRELOADED/' loader >/tmp/edited
            i=0; while [ $i -lt 30 ]; do ./a.out; i=$((i + 1)); done
            python3 -c 'from fcntl import *; fcntl(open("loader"), F_SETLEASE, F_WRLCK)'
            cat /tmp/edited >loader
            LD_PRELOAD=missing ./a.out 2>&1""")
        self.assertIn("CANNOT BE PRELOADED", output)
