"""audit with no file, and doctor: both start a sandbox and look."""

import json
import os
import pty
import re
import shlex
import socket

from harness import snapshot
from policy_case import PolicyCase

TOKEN = "ghp_" + "x7" * 18


class Audit(PolicyCase):
    def audit(self, *flags, **options):
        """The findings by id. Each that is not "ok" must have a remedy, and none the secret."""
        result = self.interpose("audit", "--json", *flags, status=None, **options)
        self.assertNotIn(TOKEN, result.stdout + result.stderr)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        found = {}
        for finding in json.loads(result.stdout)["audits"][0]["findings"]:
            self.assertTrue(finding["severity"] == "ok" or finding["remedy"])
            found.setdefault(finding["id"], []).append(finding)
        self.serious = {name for name, findings in found.items()
                        if any(finding["severity"] == "serious" for finding in findings)}
        self.assertEqual(result.returncode, bool(self.serious))
        return found

    def test_the_default_sandbox_has_nothing_serious(self):
        for path in (".env", self.home / ".ssh/id_rsa", self.home / ".aws/credentials"):
            self.write(path, TOKEN)
        before = snapshot(self.workspace)
        self.start_shell("echo ready; cat")
        found = self.audit(env={"GITHUB_TOKEN": TOKEN})
        self.assertEqual(self.serious, set())
        self.assertIn("-interpose", found["kernel"][0]["text"])
        self.assertLessEqual({"no-secret-found", "nothing-writable"}, set(found))
        self.assertEqual(snapshot(self.workspace), before)

    def test_credentials_by_name_and_by_content(self):
        self.write(".env.production", "PASSWORD=1")
        self.write(".env.example", "PASSWORD=hunter2")
        self.commit_all()
        self.write(".env", "PASSWORD=1")
        notes = self.write(self.root / "data/notes.c", f"token: {TOKEN}\n")
        found = self.audit("--unmask", ".env", "--ro", notes.parent)
        self.assertEqual(sorted(finding["text"].split()[0] for finding in found["readable-secret"]),
                         [str(notes), str(self.workspace / ".env")])
        self.assertEqual([finding["severity"] for finding in found["tracked-secret"]],
                         ["serious", "warning"])
        remedy = " ".join(finding["remedy"] for finding in found["readable-secret"]).split()
        self.assertNotIn("readable-secret", self.audit("--ro", notes.parent, *remedy))

    def test_variables(self):
        env = {"GH": TOKEN, "DB_PASSWORD": "x", "KEYMAP": "us"}
        found = self.audit("--env", "GH", "--env", "DB_PASSWORD", "--env", "KEYMAP", env=env)
        self.assertEqual([finding["text"].split()[0] for finding in found["secret-variable"]],
                         ["$GH", "$DB_PASSWORD"])
        self.assertIn("placeholder", self.audit("--secret", "GH=a.test", "--allow", "a.test", env=env))
        self.assertEqual(self.serious, set())

    def test_writable_paths_and_sockets(self):
        out = self.write(self.root / "out/file").parent
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(out / "agent.sock"))
            self.assertLessEqual({"writable", "socket"}, set(self.audit("--rw", out)))
        self.assertEqual(self.serious, set())
        for flags, env in [(["--rw", self.home], {}), (["--rw", "."], {}),
                           (["--rw", out], {"PATH": f"{out}:/usr/bin"})]:
            self.audit(*flags, env=env)
            self.assertEqual(self.serious, {"writable-and-obeyed"})

    def test_hosts_that_take_uploads(self):
        self.assertIn("host-header-unseen", self.audit("--allow", "github.com"))
        self.assertEqual(self.serious, {"upload-host"})
        for flags in (["--allow", "GET github.com"], ["--allow", "@github:me/project"],
                      ["--allow", "github.com", "--deny", "github.com"]):
            self.assertFalse({"upload-host", "host-header-unseen"} & set(self.audit(*flags)))

    def test_the_profiles_own_hosts_are_no_fault(self):
        for profile, key in (("claude", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY")):
            for env in ({}, {key: TOKEN}):
                found = self.audit("--profile", profile, env=env)
                self.assertFalse({"upload-host", "upload-path", "host-header-unseen"} & set(found))
                self.assertEqual("your own key" in found["model-host"][0]["text"], bool(env))

    def test_what_the_summary_and_why_advise_is_not_serious(self):
        """With no rule there is no proxy, so none of these is looked up or dialled."""
        urls = ["https://github.com", "https://api.anthropic.com", "https://registry.mock.test",
                "https://a.test", "http://github.com:22"]
        summary = self.sandbox("curl", "-s", *urls, status=7).stderr
        self.assertIn("no flag is advised for github.com:22", summary)
        flags = shlex.split(re.search("to allow them: (.*)", summary)[1])
        self.assertIn("@anthropic", flags)
        for request in (*urls[:-1], "POST https://github.com/me/app.git/git-upload-pack"):
            self.assertEqual(self.access(request, *flags), "allowed")
        self.assertFalse({"upload-host", "upload-path"} & set(self.audit(*flags)))
        for subject in ("github.com", "PUT https://gist.github.com/a", "api.openai.com"):
            remedy = shlex.split(self.why(subject)["remedy"])
            self.assertTrue(self.why(subject, *remedy)["allowed"])
            self.assertNotIn("upload-host", self.audit(*remedy))

    def test_a_wildcard_with_a_deny_rule_under_it_has_its_host_header_seen(self):
        self.assertIn("host-header-unseen", self.audit("--allow", "*.a.test"))
        self.assertNotIn("host-header-unseen", self.audit("--allow", "*.a.test", "--deny", "b.a.test"))

    def test_narrow_uploads_added_hosts_and_published_ports(self):
        expected = {"upload-path", "added-host", "published-port"}
        self.assertFalse(expected & set(self.audit("--allow", "@github:me/project")))
        self.assertLessEqual(expected, set(self.audit(
            "--allow", "POST api.github.com/gists", "--add-host", "a.test:127.0.0.1",
            "--publish", "3000")))

    def test_the_walls_are_those_that_stood(self):
        self.namespaces = False
        wall = self.audit()["second-wall"][0]
        self.assertEqual(wall["severity"], "warning")
        self.assertIn("any path", wall["text"])
        self.audit("--diagnostic", "no-landlock", "--dangerously-single-wall")
        self.assertEqual(self.serious, {"second-wall"})

    def test_who_can_change_it(self):
        self.set_repository({})
        self.interpose("trust")
        self.assertLessEqual({"no-administrator", "repository-trusted"}, set(self.audit()))
        self.set_administrator({"allow": [], "lock": ["rw"]})
        found = self.audit()
        self.assertFalse({"no-administrator", "no-ceiling"} & set(found))
        self.assertRegex(found["unlocked"][0]["text"], "set --ro, --unmask.*--add-host.*--diagnostic")

    def test_colour_only_on_a_terminal_and_not_with_no_color(self):
        for env, coloured in [({}, True), ({"NO_COLOR": "1"}, False)]:
            master, terminal = pty.openpty()
            self.interpose("audit", stdout=terminal, env=env)
            self.assertEqual(b"\x1b[" in os.read(master, 4096), coloured)
            os.close(master)
            os.close(terminal)
        self.assertNotIn("\x1b", self.interpose("audit").stdout)


class Doctor(PolicyCase):
    def states(self, *features, status=0):
        result = self.native(*self.forbid(*features), *self.command("doctor", "--json"),
                             status=status, cwd=self.home, env={"TMPDIR": str(self.workspace)})
        self.assertEqual(os.listdir(self.workspace) + list(self.state.glob("*/overlays/*")), [])
        return {check["name"]: check["state"] for check in json.loads(result.stdout)["checks"]}

    def test_a_working_machine(self):
        self.assertNotIn("failed", self.states().values())
        self.assertRegex(self.interpose("doctor").stdout, r"ok +sandbox +starts.*read masked files")

    def test_it_names_what_is_missing(self):
        states = self.states("namespaces")
        self.assertEqual((states["namespaces"], states["sandbox"]), ("limited", "ok"))
        states = self.states("namespaces", "landlock", status=1)
        self.assertEqual((states["landlock"], states["sandbox"]), ("limited", "failed"))
        self.assertEqual(self.states("seccomp", status=1)["seccomp"], "failed")
