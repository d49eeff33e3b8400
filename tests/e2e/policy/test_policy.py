"""Policy files, the user's and the repository's layers, trust and why."""

import os

from policy_case import PolicyCase


class Files(PolicyCase):
    def test_as_people_save_them(self):
        clean = '{\n"allow": ["a.test"],\n"ro": ["~/data"],\n"mask": ["~/data/private"]\n}\n'
        secret = self.write(self.home / "data/private/file", "x")
        for text in [
            clean, "\ufeff" + clean, clean.replace("\n", "\r\n"), clean.encode("utf-16"),
            clean.replace("\n", " // note\r"), clean.replace("\n", " /* a\nb */\n"),
            clean.replace("]", ",]").replace("]\n}", "],\n}"),
            clean.replace("a.test", " A.Test. "), clean.replace('"]', '/"]'),
            clean.replace("[", "").replace("]", ""),
        ]:
            with self.subTest(text):
                self.set_user(text)
                self.assertEqual(self.access("a.test"), "allowed")
                self.assertEqual(self.access(self.home / "data"), "read-only")
                self.assertEqual(self.access(secret), "masked")

    def test_an_empty_null_or_absent_list_denies(self):
        for text in ['{"allow": []}', '{"allow": null}', "{}", "", "// nothing yet\n"]:
            self.set_user(text)
            self.assertEqual(self.access("a.test"), "denied")

    def test_a_fault_gets_the_file_the_line_and_the_fix(self):
        for member, expected in [
            ('"alow": []', "did you mean allow?"),
            ('"Allow": []', "did you mean allow?"),
            ('"quiet": true', "repeated"),
            ('"allow": ["https://a.test/"]', "as in a.test"),
            ('"allow": ["*.com"]', "public suffix"),
            ('"allow": ["a.test:99999"]', "port"),
            ('"strict": "true"', "without quotes"),
            ('"memory": ["1G"]', "one value"),
            ('"mask": ["$HOME/.aws"]', "write ~"),
            ('"workspace": "."', "command line"),
            ('"lock": ["rw"]', "/etc/interpose/policy.json"),
            ('"version": 2', "upgrade"),
            ("'allow': []", "double quotes"),
            ('"mask": ["a" "b"]', "comma"),
            ("/* open", "never ends"),
        ]:
            with self.subTest(member):
                path = self.set_user('{\n  "quiet": true,\n  %s\n}' % member)
                line = self.refused("why", "a.test")
                self.assertIn(f"{path}:3", line)
                self.assertIn(expected, line)

    def test_a_fault_never_prints_a_value_that_may_be_secret(self):
        for text in ['{"env": ["A=1" "TOKEN=hunter2"]}', '{"env": ["A B=hunter2"]}']:
            self.set_user(text)
            self.assertNotIn("hunter2", self.refused("why", "a.test"))

    def test_limits(self):
        for text, expected in [
            (" " * (2 << 20), "1 MiB"), ('{"a":' + "[" * 100000, "limit of 32"),
            ({"mask": ["a"] * 1001}, "limit of 1000"), ({"mask": [0] * 50000}, "limit of 20000"),
        ]:
            self.set_user(text)
            self.assertIn(expected, self.refused("why", "a.test").replace(".0 ", " "))

    def test_only_a_regular_file_will_do(self):
        path = self.workspace / ".interpose.json"
        os.mkfifo(path)
        self.assertIn("not a regular file", self.refused("why", "a.test"))
        path.unlink()
        path.symlink_to(self.write("elsewhere", "{}"))
        self.assertIn("symlink", self.refused("why", "a.test"))
        path.unlink()
        self.assertIn("No such file", self.refused("why", "--policy", "missing.json", "a.test"))

    def test_spaces_may_follow_the_commas_of_a_secret(self):
        self.set_user({"secret": ["TOKEN=a.test, b.test"]})
        self.interpose("why", ".")

    def test_a_relative_path_starts_at_its_file(self):
        data = self.write(self.root / "team/data/file")
        policy = self.write(self.root / "team/policy.json", '{"ro": ["data"]}')
        self.assertEqual(self.access(data, "--policy", policy), "read-only")


class Layers(PolicyCase):
    def test_lists_add_up_and_deny_wins(self):
        path = self.set_user({"allow": ["*.a.test"], "deny": ["no.a.test"]})
        self.assertIn(f"{path}:3", self.why("yes.a.test", "--allow", "b.test")["reason"])
        self.assertIn("command line", self.why("b.test", "--allow", "b.test")["reason"])
        denied = self.why("no.a.test", "--allow", "no.a.test")
        self.assertEqual((denied["allowed"], denied["remedy"]), (False, ""))
        self.assertIn(f"{path}:6", denied["reason"])

    def test_an_untrusted_repository_only_tightens(self):
        self.set_repository({"allow": ["a.test"], "deny": ["b.test"], "mask": ["*.db"],
                             "unmask": [".env"]})
        self.assertEqual(self.access("a.test"), "denied")
        self.assertEqual(self.access("b.test", "--allow", "b.test"), "denied")
        self.assertEqual(self.access(self.write("x.db")), "masked")
        self.assertEqual(self.access(self.write(".env")), "masked")
        self.assertRegex(self.interpose("why", ".").stderr, "unmask, allow.*interpose trust")

    def test_a_faulty_rule_is_an_error_before_it_is_trusted_too(self):
        path = self.set_repository({"allow": ["https://a.test/"]})
        self.assertIn(f"{path}:3", self.refused("why", "a.test"))

    def test_trust_is_for_one_text_in_one_workspace(self):
        path = self.set_repository({"allow": ["a.test"]})
        self.assertIn("--allow a.test", self.interpose("trust").stdout)
        self.assertEqual(self.access("a.test"), "allowed")
        other = self.write(self.root / "other/.interpose.json", path.read_text())
        self.assertEqual(self.access("a.test", cwd=other.parent), "denied")
        self.set_repository(path.read_text() + "\n")
        self.assertEqual(self.access("a.test"), "denied")
        self.interpose("trust")
        self.interpose("trust", "--revoke")
        self.assertEqual(self.access("a.test"), "denied")

    def test_a_missing_or_faulty_file_cannot_be_trusted(self):
        self.assertIn("no .interpose.json", self.refused("trust"))
        self.set_repository({"allow": ["*.com"]})
        self.assertIn("public suffix", self.refused("trust"))

    def test_a_guest_cannot_change_its_next_policy(self):
        self.set_repository({"mask": ["*.db"]})
        self.write("x.db", "rows")
        self.shell("echo '{}' > .interpose.json; mkdir -p ~/.config/interpose;"
                   """echo '{"unmask": [".env"]}' > ~/.config/interpose/policy.json""")
        self.write(".env", "TOKEN=1")
        self.assertEqual(self.shell("cat x.db .env"), "")

    def test_a_resumed_overlay_is_under_the_present_rules(self):
        self.write("x.db", "rows")
        self.assertEqual(self.shell("touch new; cat x.db"), "rows")
        self.set_user({"mask": ["*.db"]})
        self.assertEqual(self.shell("cat new x.db"), "")


class Why(PolicyCase):
    def test_its_remedy_works(self):
        for subject in ["a.test", "a.test:5432", "https://a.test:8443/x", self.write(".env"),
                        self.write(self.home / "notes")]:
            answer = self.why(subject)
            self.assertFalse(answer["allowed"])
            self.assertTrue(self.why(subject, *answer["remedy"].split())["allowed"])

    def test_a_path_need_not_exist_yet(self):
        kinds = [self.why(subject)["kind"] for subject in ("src/new.c", "a.test/x", "localhost/x")]
        self.assertEqual(kinds, ["path", "host", "host"])

    def test_methods_and_paths(self):
        rule = ("--allow", "GET a.test/pkg/*")
        self.assertEqual(self.access("https://a.test/pkg/x", *rule), "allowed")
        self.assertEqual(self.access("PUT https://a.test/pkg/x", *rule), "denied")
        self.assertEqual(self.access("https://a.test/pkg/../admin", *rule), "denied")
        self.assertEqual(self.access("a.test", *rule), "partly allowed")

    def test_it_agrees_with_run(self):
        flags = ("--ro", self.root / "data", "--mask", "private/", "--unmask", ".env.test")
        paths = [self.write(name, "content") for name in [
            "plain", ".env", ".env.test", "a/b/.netrc", "private/x", "a/private/y", "public.pem",
            self.root / "data/x", self.root / "data/.aws/credentials", self.root / "outside",
            self.home / ".bashrc"]]
        for name, target in [("in", "plain"), ("out", self.root / "outside"), ("env", ".env")]:
            (self.workspace / name).symlink_to(target)
            paths.append(self.workspace / name)
        readable = self.sandbox("grep", "-ls", "content", *paths, flags=flags, status=2).stdout
        self.assertEqual([str(path) for path in paths if self.why(path, *flags)["allowed"]],
                         readable.splitlines())
