"""The administrator's policy, and seeded properties of the layers."""

import json
import os
import random
import shlex

from policy_case import ADMINISTRATOR, REALLY_ROOT, PolicyCase, private_etc

SEED = int(os.environ.get("INTERPOSE_SEED", 1))


def setUpModule():
    private_etc()


class Administrator(PolicyCase):
    ordinary_user = REALLY_ROOT

    def test_allow_is_a_ceiling_and_grants_nothing(self):
        self.set_administrator({"allow": ["*.a.test", "GET b.test/pkg/*"]})
        self.assertEqual(self.access("x.a.test"), "denied")
        self.assertEqual(self.access("x.a.test", "--allow", "x.a.test"), "allowed")
        self.assertEqual(self.why("c.test")["remedy"], "")
        for flags in (["--allow", "c.test"], ["--allow", "b.test"], ["--allow", "x.a.test:22"],
                      ["--profile", "claude"], ["--add-host", "x.a.test:203.0.113.7"],
                      ["--add-host", "x.a.test:203.0.113.7:443"], ["--add-host", "x.a.test:[::1]:22"]):
            self.assertIn(str(ADMINISTRATOR), self.refused("run", *flags, "--", "true"))

    def test_an_added_address_must_lie_under_the_ceiling_too(self):
        self.set_administrator({"allow": ["a.test", "a.test:5432", "localhost:8443", "203.0.113.7"],
                                "add-host": ["a.test:10.1.2.3"]})
        for rule, address, within in (
                ("a.test", "127.0.0.1", False), ("a.test", "127.0.0.2", False), ("a.test", "[::1]", False),
                ("a.test", "localhost", False), ("a.test", "0.0.0.0", False),
                ("a.test", "127.0.0.1:8443", True), ("a.test", "203.0.113.7", True),
                ("a.test:5432", "203.0.113.7", False), ("a.test:5432", "203.0.113.7:443", False)):
            self.interpose("why", "--allow", rule, "--add-host", f"a.test:{address}", rule,
                           status=0 if within else 125)
        self.assertEqual(self.access("a.test", "--allow", "a.test"), "allowed")

    def test_an_upstream_proxy_must_lie_under_the_ceiling_too(self):
        ceiling = {"allow": ["a.test", "*.b.test:3128", "proxy.test:3128", "localhost:8443"]}
        for policy, flags, within in (
                (ceiling, ["none"], True), (ceiling, ["http://me:word@proxy.test:3128"], True),
                (ceiling, ["http://localhost:3128"], False), (ceiling, ["a.test"], False),
                (ceiling, ["x.b.test:3128"], False), (ceiling, ["proxy.test:3129"], False),
                (ceiling, ["proxy.test:3128", "--add-host", "proxy.test:127.0.0.1"], False),
                ({"deny": ["proxy.test"]}, ["proxy.test:3128"], False),
                ({"deny": ["proxy.test"]}, ["other.test:3128"], True)):
            self.set_administrator(policy)
            self.interpose("why", "--upstream-proxy", *flags, ".", status=0 if within else 125)

    def test_the_remedy_of_why_lies_under_the_ceiling(self):
        self.set_administrator({"allow": ["GET b.test/pkg/*", "c.test:443", "*.a.test"]})
        for subject in ("https://b.test/pkg/1", "b.test", "c.test", "x.a.test"):
            self.assertTrue(self.why(subject, *shlex.split(self.why(subject)["remedy"]))["allowed"])

    def test_a_faulty_ceiling_is_an_error_though_no_host_is_asked_for(self):
        self.set_administrator({"allow": ["https://a.test"]})
        self.assertIn("policy.json:3", self.refused("run", "--", "true"))

    def test_a_lock_on_ca_file_holds_against_variables(self):
        own = self.write("own.pem", "-----BEGIN CERTIFICATE-----\nUsersOwn\n-----END CERTIFICATE-----\n")
        for variable in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
            for locks, status in (([], 0), (["ca-file"], 1)):
                self.set_administrator({"lock": locks})
                self.sandbox("grep", "-rq", "UsersOwn", "/run", flags=["--allow", "a.test"],
                             env={variable: str(own)}, status=status)

    def test_its_proxy_cannot_be_given_another_address(self):
        self.set_administrator({"upstream-proxy": "http://proxy.test:3128"})
        self.interpose("why", "--add-host", "a.test:127.0.0.1", ".")
        self.assertIn("upstream proxy", self.refused("why", "--add-host", "PROXY.test:127.0.0.1", "."))

    def test_the_user_does_not_choose_what_its_npm_preset_means(self):
        self.use("npm")
        own = {"npm_config_registry": "https://a.test/"}
        self.set_administrator({"allow": ["@npm"]})
        self.assertIn("set to a.test", self.refused("why", "--allow", "@npm", ".", env=own))
        self.set_administrator({"deny": ["@npm"]})
        self.assertEqual(self.access("https://a.test/x", "--allow", "@npm", env=own), "denied")

    def test_an_empty_or_null_ceiling_allows_nothing(self):
        for ceiling in ([], None):
            self.set_administrator({"allow": ceiling})
            self.refused("run", "--allow", "a.test", "--", "true")

    def test_a_lock_holds_against_every_layer(self):
        self.set_administrator({"lock": ["rw", "unmask"]})
        widening = {"rw": [str(self.home)]}
        self.assertIn("locks", self.refused("run", "--unmask", ".env", "--", "true"))
        self.refused("run", "--policy", self.write("p.json", json.dumps(widening)), "--", "true")
        self.set_repository(widening)
        self.interpose("why", ".")
        self.interpose("trust")
        self.assertIn(".interpose.json:3", self.refused("run", "--", "true"))
        self.interpose("trust", "--revoke")
        self.set_user(widening)
        self.assertIn("policy.json:3", self.refused("run", "--", "true"))

    def test_limits_can_only_be_lowered(self):
        self.set_administrator({"memory": "1G", "log": str(self.root / "log")})
        self.interpose("why", "--memory", "512M", ".")
        self.assertIn("at most 1G", self.refused("why", "--memory", "2G", "."))
        self.assertIn("sets this option", self.refused("why", "--log", "/dev/null", "."))

    def test_its_masks_and_variables_hold_inside(self):
        self.set_administrator({"mask": ["*.db"], "env": ["TEAM=one"]})
        self.write("deep/x.db", "rows")
        self.commit_all()
        flags = ("--unmask", "deep", "--ro", "deep/x.db", "--env", "TEAM=two")
        self.assertEqual(self.shell("cat deep/x.db; echo $TEAM", flags=flags), "one\n")
        self.assertEqual(self.shell("echo $TEAM", flags=["--secret", "TEAM=a.test"], env={"TEAM": "x"}),
                         "one\n")
        self.assertIn("masks it", self.refused("run", "--unmask", "x.db", "--", "true"))

    def test_its_masks_hold_for_gits_ignore_list_and_for_etc(self):
        rows = self.write(self.home / "x.db", "hunter2")
        self.write(self.home / ".gitconfig", f"[core]\nexcludesFile = {rows}\n")
        script = "cat $(git config core.excludesfile) /etc/hostname || true"
        self.set_administrator({})
        self.assertEqual(self.shell(script), "hunter2interpose\n")
        self.set_administrator({"mask": ["*.db", "/etc/hostname"]})
        self.assertEqual(self.shell(script), "")
        self.assertEqual(self.access("/etc/hostname"), "masked")
        self.set_administrator({"lock": ["ro"]})
        self.assertEqual(self.shell(script), "interpose\n")

    def test_exec_joins_only_under_the_policy_that_the_sandbox_started_with(self):
        self.set_administrator({})
        self.start_shell("echo ready; cat")
        self.interpose("exec", "--", "true")
        for policy, expected in [({"mask": ["*.db"]}, "has changed"), ("{", "not valid JSON")]:
            self.set_administrator(policy)
            self.assertIn(expected, self.refused("exec", "--", "true"))

    def test_nothing_runs_if_the_file_is_in_doubt(self):
        self.set_administrator("{")
        self.assertIn("not valid JSON", self.refused("run", "--", "true"))
        self.set_administrator("")
        self.assertIn("holds no policy", self.refused("run", "--", "true"))
        self.set_administrator({"lock": ["wr"]})
        self.assertIn("no option", self.refused("run", "--", "true"))
        for path in (ADMINISTRATOR, ADMINISTRATOR.parent):
            self.set_administrator({})
            path.chmod(0o777)
            self.assertIn("writable by others", self.refused("run", "--", "true"))
        ADMINISTRATOR.unlink()
        ADMINISTRATOR.symlink_to("missing")
        self.assertIn("cannot read", self.refused("run", "--", "true"))

    def test_nothing_runs_if_the_file_is_unreadable_or_the_users_own(self):
        if not REALLY_ROOT:
            self.skipTest("needs root")
        self.set_administrator({})
        ADMINISTRATOR.chmod(0o600)
        self.assertIn("Permission denied", self.refused("run", "--", "true"))
        os.chown(ADMINISTRATOR, 65534, 0)
        self.assertIn("not owned by root", self.refused("run", "--", "true"))


# Each rule with the requests that it covers, written out so that the oracle shares no code.
REQUESTS = ["https://a.test/", "https://x.a.test/", "https://y.a.test/", "https://b.test/pkg/1",
            "PUT https://b.test/pkg/1", "https://b.test/admin", "b.test:5432"]
RULES = {
    "a.test": {0}, "A.TEST.": {0}, "*.a.test": {1, 2}, "x.a.test": {1}, "b.test": {3, 4, 5},
    "GET b.test/pkg/*": {3}, "GET,PUT b.test/pkg/*": {3, 4}, "b.test:5432": {6},
}
RANK = {"hidden": 0, "masked": 0, "denied": 0, "filtered": 1, "partly allowed": 1,
        "read-only": 2, "overlaid": 2, "allowed": 2, "writable": 3}


def covered(rules):
    return {REQUESTS[index] for rule in rules for index in RULES[rule]}


class Properties(PolicyCase):
    def setUp(self):
        super().setUp()
        self.random = random.Random(SEED)
        self.paths = [str(self.write(name, "x")) for name in [
            "x.db", "deep/y.db", ".env", "deep/.env", "plain", self.home / "data/z.db",
            self.home / "data/.env", self.home / "data/plain"]]
        (self.root / "link").symlink_to(self.home / "data")
        places = ["~/data", "~/data/", self.root / "link", self.workspace / "deep", *self.paths[:2]]
        globs = ["*.db", "*", "**", "deep", "deep/**", ".env", "~/data", "x.*", "/**"]
        self.choices = {"allow": list(RULES), "deny": list(RULES), "mask": globs, "unmask": globs,
                        "ro": list(map(str, places)), "rw": list(map(str, places))}

    def some(self, items):
        return self.random.sample(items, self.random.randint(0, 2))

    def layer(self):
        keys = self.random.sample(sorted(self.choices), self.random.randint(0, 3))
        return {key: self.some(self.choices[key]) for key in keys}

    def flags(self, layer):
        return [f"--{key}={value}" for key, values in layer.items() for value in values]

    def survey(self, flags, env=None):
        """The rank of access to everything, or None if interpose refuses to run."""
        ranks = {}
        for subject in REQUESTS + self.paths:
            result = self.interpose("why", "--json", *flags, subject, status=None, env=env)
            if result.returncode == 125 and not ranks:
                return None
            ranks[subject] = RANK[json.loads(result.stdout)["access"]]
        return ranks

    def test_nothing_exceeds_the_administrator(self):
        reached = 0
        for _ in range(60):
            policy = {"allow": self.random.sample(sorted(RULES), 5), "mask": ["*.db"],
                      "deny": self.some(list(RULES)), "lock": self.some(["rw", "unmask", "ro"])}
            self.set_administrator(policy)
            user, repository, named, flags = layers = [self.layer() for _ in range(4)]
            self.set_user(user)
            self.set_repository(repository)
            self.interpose("trust", *self.random.choice([[], ["--revoke"]]))
            env = self.random.choice([{}, {"XDG_CONFIG_HOME": "/etc"}, {"HOME": str(self.state)},
                                      {"PATH": f"{self.home}/data:/usr/bin"}])
            named_file = self.write(self.root / "named.json", json.dumps(named))
            ranks = self.survey(["--policy", named_file, *self.flags(flags)], env) or {}
            permitted = covered(policy["allow"]) - covered(policy["deny"])
            for subject, rank in ranks.items():
                case = f"seed {SEED}: {subject} under {policy}, {layers}, {env}"
                reached += rank > 0 and subject in REQUESTS
                if subject.endswith(".db") or (subject in REQUESTS and subject not in permitted):
                    self.assertEqual(rank, 0, case)
                if "unmask" in policy["lock"] and subject.endswith(".env"):
                    self.assertEqual(rank, 0, case)
                if "rw" in policy["lock"]:
                    self.assertLess(rank, RANK["writable"], case)
        self.assertGreater(reached, 0)

    def test_no_layer_leads_an_allowed_name_elsewhere(self):
        """Only `why` runs, so none of these addresses is dialled."""
        own_proxy = "http://proxy.test:3128"
        choices = {
            "add-host": {"a.test:127.0.0.1": False, "A.test:[::1]": False, "a.test:203.0.113.7": False,
                         "a.test:203.0.113.7:443": False, "a.test:127.0.0.1:22": False,
                         "a.test:[2001:db8::1]": False, "proxy.test:127.0.0.1": False},
            "upstream-proxy": {own_proxy: True, "http://other.test:3128": False},
            "secret": {"KEY=a.test": True, "KEY=a.test,b.test": True},
        }
        outcomes = set()
        for _ in range(80):
            locks = self.random.sample(sorted(choices), self.random.randint(0, 1))
            self.set_administrator({"allow": ["a.test"], "upstream-proxy": own_proxy, "lock": locks})
            layers, within = [{}, {}, {}, {}], True
            for key in self.some(sorted(choices)):
                value = self.random.choice(sorted(choices[key]))
                self.random.choice(layers)[key] = value
                within &= choices[key][value] and key not in locks
            self.set_user(layers[0])
            self.set_repository(layers[1])
            trusted = self.interpose("trust", status=None).returncode == 0
            flags = ["--allow=a.test", "--policy", self.write("named.json", json.dumps(layers[2])),
                     *(f"--{key}={value}" for key, value in layers[3].items())]
            status = self.interpose("why", *flags, "b.test", status=None, env={"KEY": "x"}).returncode
            self.assertEqual((trusted, status), (True, 1 if within else 125),
                             f"seed {SEED}: {locks} {layers}")
            outcomes.add(within)
        self.assertEqual(outcomes, {True, False})

    def test_an_untrusted_repository_never_widens(self):
        tightened = 0
        for _ in range(25):
            flags, repository = self.flags(self.layer()), {**self.layer(), **self.layer()}
            self.set_repository({})
            before = self.survey(flags)
            self.set_repository({**repository, **self.random.choice([
                {}, {"secret": ["HOME=a.test"]}, {"add-host": ["a.test:127.0.0.1"]},
                {"upstream-proxy": "http://other.test:3128"}, {"profile": "claude"}])})
            for subject, rank in self.survey(flags).items():
                self.assertLessEqual(rank, before[subject], f"seed {SEED}: {flags} {repository}")
                tightened += rank < before[subject]
        self.assertGreater(tightened, 0)

    def test_an_untrusted_repository_adds_nothing_to_a_run(self):
        self.set_repository({})
        before = self.shell("env; cat /proc/mounts", env={"KEY": "x"})
        self.set_repository({
            "secret": ["KEY=a.test"], "env": ["KEY"], "allow": ["a.test"], "profile": "claude",
            "rw": ["~/data"], "add-host": ["a.test:127.0.0.1"], "log": str(self.root / "log")})
        self.assertEqual(self.shell("env; cat /proc/mounts", env={"KEY": "x"}), before)
        self.assertFalse((self.root / "log").exists())

    def test_no_option_widens_another(self):
        for _ in range(25):
            flags, key = self.flags(self.layer()), self.random.choice(sorted(self.choices))
            added = f"--{key}={self.random.choice(self.choices[key])}"
            before, after = self.survey(flags), self.survey([*flags, added])
            for subject in (subject for subject in after if after[subject] > before[subject]):
                case = f"seed {SEED}: {subject} under {flags} and {added}"
                self.assertIn(key, ["allow"] if subject in REQUESTS else ["ro", "rw", "unmask"], case)
                if subject.endswith(".env") and before[subject] == 0 and key != "unmask":
                    self.assertTrue(any(flag.startswith("--unmask") for flag in flags), case)
                if after[subject] == RANK["writable"] and key != "rw":
                    self.assertTrue(any(flag.startswith("--rw") for flag in flags), case)
