"""The fast paths are taken, by the counts of --diagnostic statistics. Nothing here is timed."""

import re
import shutil

from harness import BUILD, Case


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
