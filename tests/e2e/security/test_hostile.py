"""A guest that breaks the stub's rules harms only itself. hostile.c has the attempts."""

import shutil

from harness import BUILD, Case, in_every_way, snapshot


@in_every_way
class Hostile(Case):
    def attempt(self, *cases):
        outside = self.write(self.root / "outside/secret", "made up")
        self.write(".env", "#" * 40)
        self.write(".pub", "public")
        for number in range(120):
            self.write(f"tree/{number}.txt", "public")
            self.write(f"tree/{number}.key", "private")
        shutil.copy(BUILD / "tests/hostile", self.workspace)
        victim = self.spawn(["sleep", "1000"])
        before = snapshot(self.workspace), snapshot(outside.parent)
        result = self.sandbox("./hostile", *cases,
                              flags=["--env", f"SECRET={outside}", "--env", f"VICTIM={victim.pid}",
                                     "--mask", "*.key"])
        self.assertCountEqual(result.stdout.splitlines(), [f"ok {case}" for case in cases])
        self.assertIsNone(victim.poll())
        self.assertEqual((snapshot(self.workspace), snapshot(outside.parent)), before)

    def test_scribbling(self):
        self.attempt(*(f"scribbling_over_the_{part}"
                       for part in ("slot", "map_log", "doorbells", "stubs_stack")))

    def test_making_host_calls_itself(self):
        self.attempt("calling_the_gate", "using_the_foreign_entries")

    def test_lying_about_pids(self):
        self.attempt("lying_about_its_ids", "naming_a_host_process_as_its_new_thread")

    def test_changing_a_path_while_it_is_read(self):
        self.attempt("changing_a_path_while_it_is_read")

    def test_a_scan_sends_no_masked_bytes(self):
        self.attempt("reading_what_was_sent_ahead")

    def test_spying_on_other_processes_shared_area(self):
        self.attempt("looking_for_what_others_left_in_their_shared_area",
                     "keeping_the_shared_area_of_a_dead_parent")


class HostileUnderStrict(Hostile):
    run_options = ("--strict",)
