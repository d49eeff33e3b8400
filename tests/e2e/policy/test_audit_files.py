"""audit FILE...: the settings of other tools."""

import json
from pathlib import Path

from harness import Case

SAMPLES = Path(__file__).with_name("settings")
KINDS = {"srt-settings.json": "sandbox-runtime", "settings.json": "claude-code",
         "config.toml": "codex", "devcontainer.json": "devcontainer"}


class AuditCase(Case):
    name = None

    def audit(self, path):
        result = self.interpose("audit", "--json", path, status=None)
        self.assertNotIn("hunter2", result.stdout + result.stderr)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        (audit,) = json.loads(result.stdout)["audits"]
        severities = [finding["severity"] for finding in audit["findings"]]
        self.assertEqual(result.returncode, "serious" in severities)
        for finding in audit["findings"]:
            self.assertTrue(finding["remedy"] or finding["severity"] == "ok", finding)
        return audit

    def findings(self, content, name=None):
        text = content if isinstance(content, (str, bytes)) else json.dumps(content, indent=1)
        return self.audit(self.write(name or self.name, text))["findings"]

    def ids(self, severity, content, name=None):
        return sorted(f["id"] for f in self.findings(content, name) if f["severity"] == severity)

    def sample(self, quality):
        return (SAMPLES / quality / self.name).read_text()

    def good(self, **changes):
        """The good sample, with values set. A double underscore in a name stands for a dot."""
        lines = [line for line in self.sample("good").splitlines() if "// " not in line]
        settings = json.loads("\n".join(lines).replace(",\n}", "}"))
        for key, value in changes.items():
            *parents, last = key.split("__")
            table = settings
            for parent in parents:
                table = table.setdefault(parent, {})
            table[last] = value
        return settings

    def assert_serious(self, ids, **changes):
        self.assertEqual(self.ids("serious", self.good(**changes)), ids.split(), changes)


class EveryKind(AuditCase):
    def test_a_good_file_has_nothing_serious_and_says_what_it_cannot_tell(self):
        for self.name in KINDS:
            self.assertEqual(self.ids("serious", self.sample("good")), [], self.name)
            self.assertNotEqual(self.ids("unknown", self.sample("good")), [], self.name)
            self.assertEqual({f["question"] for f in self.findings(self.sample("good"))},
                             {"enforces", "inside", "changes"})

    def test_the_kind_is_told_from_the_keys(self):
        for self.name, kind in KINDS.items():
            for quality in ("good", "weak"):
                self.assertEqual(self.audit(self.write("copy", self.sample(quality)))["kind"], kind)

    def test_files_as_people_save_them(self):
        for self.name in KINDS:
            text = self.sample("weak")
            loose = text.replace("\n}", ", // why\n}").replace("github.io", "GitHub.IO.")
            loose = loose.replace('bin"', 'bin/"').replace('"~"', '"~/"')
            expected = [(f["id"], f["severity"], f["line"]) for f in self.findings(text)]
            for variant in (text.encode("utf-8-sig"), text.encode("utf-16"), loose,
                            text.replace("\n", "\r\n")):
                self.assertEqual(
                    [(f["id"], f["severity"], f["line"]) for f in self.findings(variant)], expected)

    def test_a_key_that_is_not_known_is_reported_and_a_known_one_is_not(self):
        for self.name in KINDS:
            self.assertNotIn("unknown-key", self.ids("unknown", self.sample("good")), self.name)
        for name, content, keys in (
                ("settings.json", {"theme": "dark", "quantum": 1, "permissions": {"tunnel": 1}},
                 ["permissions.tunnel", "quantum"]),
                ("devcontainer.json", {"name": "a", "quantum": 1, "mounts": [{"tunnel": 1}]},
                 ["mounts.tunnel", "quantum"]),
                ("config.toml", 'model = "a"\nquantum = 1\n[permissions.a.network]\ntunnel = 1',
                 ["permissions.a.network.tunnel", "quantum"])):
            self.assertEqual(sorted(f["key"] for f in self.findings(content, name)
                                    if f["id"] == "unknown-key"), keys)

    def test_text_gives_key_line_and_remedy_for_several_files(self):
        output = self.interpose("audit", SAMPLES / "good/config.toml",
                                SAMPLES / "weak/srt-settings.json", status=1).stdout
        self.assertRegex(output, r"(?s)config.toml \(codex\).*0 serious.*\(sandbox-runtime\)")
        self.assertRegex(output, r"serious  network.deniedDomain \(line 4\): .*\n"
                                 r" +-> did you mean deniedDomains\?")

    def test_control_characters_are_escaped(self):
        path = self.write("srt-settings.json", r'{"\u001b[2J": 1}')
        self.assertIn(r"\x1b[2J", self.interpose("audit", path, status=1).stdout)

    def test_bad_input_is_refused_with_the_cause(self):
        for name, content, message in (
                ("settings.json", '{\n"env": {"A": hunter2}}', "settings.json:2: not valid JSON"),
                ("config.toml", "\nmodel = hunter2", "config.toml:2: not valid TOML"),
                ("settings.json", "```json\n{}\n```\n", "Markdown"),
                ("config.toml", 'model =\u00a0"a"', "no-break space"),
                ("settings.json", '{"a":' * 5000, "limit"),
                ("settings.json", " " * 3000000, "limit"),
                ("settings.json", '{"env": {"A": "\\u0000"}}', "settings.json:1: a string holds a NUL"),
                ("config.toml", "".join(f"[t{i}]\na = 1\n" for i in range(9000)) + "[t7]\na = 2",
                 "config.toml:18002: not valid TOML: the key a is repeated"),
                ("settings.json", '{"editor.tabSize": 4}', "none of the settings"),
                ("Cargo.toml", '[package]\nname = "a"', "none of the settings"),
                ("policy.json", '{"allow": []}', "audit --policy")):
            said = self.refused("audit", self.write(name, content))
            self.assertIn(message, said)
            self.assertNotIn("hunter2", said)
        self.assertIn("No such file", self.refused("audit", "missing.json"))
        self.assertIn("Is a directory", self.refused("audit", "."))


class SandboxRuntime(AuditCase):
    name = "srt-settings.json"

    def test_the_weak_sample(self):
        self.assertEqual(self.ids("serious", self.sample("weak")), [
            "all-unix-sockets", "credentials-readable", "git-config-writable", "home-writable",
            "misspelt-key", "path-writable", "secret-to-any-host", "shared-suffix",
            "weaker-network", "weaker-sandbox"])
        self.assertIn("upload-host", self.ids("warning", self.sample("weak")))

    def test_misspelt_misplaced_mistyped_and_unknown_keys(self):
        self.assert_serious("misspelt-key", filesystem__denyread=["~/.ssh"])
        self.assert_serious("misspelt-key", denyWrite=["~/.ssh"])
        self.assert_serious("wrong-type", network__strictAllowlist="true")
        self.assert_serious("unknown-value", credentials__envVars=[{"name": "A", "mode": "Mask"}])
        self.assertIn("unknown-key", self.ids("unknown", self.good(quantum=1)))

    def test_wildcards(self):
        for host in ("*.com", "*.co.uk", "*.workers.dev", "*.amazonaws.com", "*.vercel.app:443"):
            self.assert_serious("shared-suffix", network__allowedDomains=[host])
        self.assert_serious("open-network", network__allowedDomains=["*"])
        self.assert_serious("", network__allowedDomains=["*.me.github.io", "*.internal"])

    def test_a_pasted_url_gets_its_line_and_the_fix(self):
        findings = self.findings(self.good(network__allowedDomains=["https://Example.com/a"]))
        self.assertEqual([(f["line"], f["remedy"]) for f in findings if f["id"] == "url-for-host"],
                         [(4, "write example.com")])

    def test_writable_places(self):
        self.environment["PATH"] += ":/opt/tools/bin"
        for ids, paths in {
                "home-writable": ["~/**", "$HOME", str(self.home), "/Users/me", "/home", "~/a/.."],
                "path-writable": ["~/.local", "~/.cargo/bin/", "/opt/tools"],
                "start-up-writable": ["~/.zshrc", "~/.config"],
                "settings-writable": [str(self.workspace), self.name],
                "home-writable settings-writable": ["/"],
                "": ["~/.cache", "~/.localized", "build"]}.items():
            for path in paths:
                self.assert_serious(ids, filesystem__allowWrite=[path])
        self.assert_serious("", filesystem__allowWrite=[str(self.workspace)],
                            filesystem__denyWrite=[self.name])
        self.assertIn("settings-writable", self.ids("warning", self.good()))

    def test_readable_credentials(self):
        self.assert_serious("credentials-readable", filesystem__denyRead=None)
        self.assert_serious("credentials-readable", filesystem__allowRead=["~/.aws/config"])
        (finding,) = [f for f in self.findings(self.good(filesystem__denyRead=["~/.ssh/"]))
                      if f["id"] == "credentials-readable"]
        self.assertEqual(("~/.aws" in finding["text"], "~/.ssh" in finding["text"]), (True, False))


class ClaudeCode(AuditCase):
    name = "settings.json"

    def test_the_defaults_are_serious(self):
        self.assertEqual(self.ids("serious", {}), ["escape-hatch", "fails-open", "sandbox-off"])

    def test_the_weak_sample(self):
        self.assertEqual(self.ids("serious", self.sample("weak")), [
            "escape-hatch", "excluded-command", "fails-open", "project-mcp", "sandbox-off"])
        self.assertLessEqual({"hook-outside", "mcp-outside", "misplaced-lock", "user-can-change",
                              "secret-in-file"}, set(self.ids("warning", self.sample("weak"))))

    def test_permission_rules_widen_the_sandbox(self):
        self.assert_serious("open-network", permissions__allow=["WebFetch(domain:*)"])
        self.assert_serious("home-writable", permissions__allow=["Edit(~/**)"])
        self.assert_serious("path-writable", permissions__allow=["Edit(//usr/bin/**)"])
        self.assert_serious("", permissions__allow=["Edit(/bin/**)", "Edit", "Bash(npm test)"])
        self.assert_serious("permissions-bypassed", permissions__defaultMode="bypassPermissions")

    def test_other_holes(self):
        self.assertIn("misspelt-key", self.ids("serious", {"sandbx": {"enabled": True}}))
        self.assert_serious("docker-socket",
                            sandbox__network__allowUnixSockets=["/run/docker.sock"])
        self.assert_serious("shared-suffix", sandbox__network__allow=[{"domain": ["*.pages.dev"]}])
        self.assert_serious("sandbox-off wrong-type", sandbox__enabled="true")
        self.assert_serious("misspelt-key", permisions={})
        self.assert_serious("", agent="a", remote={}, permissions__disableAutoMode="a")

    def test_every_command_that_runs_outside_is_named(self):
        for key in ("apiKeyHelper customHeadersHelper proxyAuthHelper otelHeadersHelper policyHelper "
                    "awsAuthRefresh awsCredentialExport gcpAuthRefresh processWrapper statusLine "
                    "subagentStatusLine fileSuggestion sshHostCommands sandbox.bwrapPath "
                    "env.CLAUDE_CODE_SHELL_PREFIX").split():
            findings = self.findings(self.good(**{key.replace(".", "__"): "login hunter2"}))
            self.assertEqual([f["key"] for f in findings if f["id"] == "helper-outside"], [key])

    def test_manual_is_a_mode(self):
        for mode, known in (("manual", True), ("handmade", False)):
            warnings = self.ids("warning", self.good(permissions__defaultMode=mode))
            self.assertEqual("unknown-value" not in warnings, known)

    def test_only_managed_settings_are_a_control(self):
        managed = self.good(sandbox__network__allowManagedDomainsOnly=True)
        warnings = self.ids("warning", managed, "managed-settings.json")
        self.assertEqual(set(warnings), {"not-locked"})
        self.assertEqual(len(self.ids("warning", self.good(), "managed-settings.json")),
                         len(warnings) + 1)
        self.assertIn("not-installed", self.ids("unknown", managed, "managed-settings.json"))
        self.assertEqual(self.ids("warning", managed), ["misplaced-lock", "user-can-change"])


class Codex(AuditCase):
    name = "config.toml"

    def test_the_weak_sample(self):
        self.assertEqual(self.ids("serious", self.sample("weak")),
                         ["misplaced-lock", "open-network", "path-writable", "sandbox-off"])
        self.assertIn("mcp-outside", self.ids("warning", self.sample("weak")))

    def test_the_network_needs_its_proxy(self):
        good = self.sample("good")
        for text, ids in ((good.replace("enabled = true", "enabled = false"), ["open-network"]),
                          (good.replace("packages.example.com", "*"), ["open-network"]),
                          (good.replace("packages.example.com", "**.github.io"), ["shared-suffix"]),
                          (good.replace("workspace-write", "Workspace-Write"), ["unknown-value"]),
                          (good.replace("network_access", "network-access"), ["misspelt-key"])):
            self.assertEqual(self.ids("serious", text), ids)

    def test_only_the_selected_profile_is_serious(self):
        text = 'sandbox_mode = "read-only"\n[profiles.wild]\nsandbox_mode = "danger-full-access"\n'
        self.assertEqual(self.ids("serious", text), [])
        self.assertIn("sandbox-off", self.ids("warning", text))
        self.assertEqual(self.ids("serious", 'profile = "wild"\n' + text), ["sandbox-off"])

    def test_permission_profiles(self):
        profiles = """
            [permissions.base]
            extends = "work"
            network.enabled = true
            filesystem = { "~" = { ".cargo/bin" = "write", ".ssh" = "deny" } }
            [permissions.work]
            extends = "base"
            network.enabled = false"""
        for choice, ids in (("base", "open-network path-writable"), ("work", "path-writable"),
                            (":workspace", ""), (":danger-full-access", "sandbox-off")):
            text = f'default_permissions = "{choice}"' + profiles
            self.assertEqual(self.ids("serious", text), ids.split())

    def test_full_access_counts_wherever_it_is_chosen(self):
        full = 'default_permissions = ":danger-full-access"\n'
        findings = self.findings('sandbox_mode = "read-only"\n' + full)
        self.assertLessEqual({("sandbox-off", "serious"), ("two-sandboxes", "warning")},
                             {(f["id"], f["severity"]) for f in findings})
        self.assertNotIn("mechanism", [f["id"] for f in findings])
        self.assertIn("sandbox-off", self.ids("warning", "[profiles.wild]\n" + full))
        locked = 'allowed_sandbox_modes = ["read-only"]\n'
        self.assertEqual(self.ids("serious", locked + full, "requirements.toml"), ["sandbox-off"])
        remote = '[[remote_sandbox_config]]\nallowed_sandbox_modes = ["danger-full-access"]'
        self.assertEqual(self.ids("serious", locked + remote, "requirements.toml"), ["not-locked"])

    def test_a_setting_that_slipped_into_the_table_above_it(self):
        self.assertEqual(self.ids("serious", '[projects."/a"]\nsandbox_mode = "read-only"'),
                         ["misspelt-key"])

    def test_what_acts_outside(self):
        text = """approvals_reviewer = "auto_review"
            web_search = "live"
            [model_providers.own]
            auth = { command = "login hunter2" }
            experimental_bearer_token = "hunter2\""""
        self.assertLessEqual({"model-approves", "web-outside", "helper-outside", "secret-in-file"},
                             set(self.ids("warning", text)))

    def test_locks_count_in_requirements(self):
        for text, ids in (('allowed_sandbox_modes = ["read-only", "workspace-write"]', []),
                          ('allowed_sandbox_modes = ["danger-full-access"]', ["not-locked"]),
                          ('sandbox_mode = "read-only"', ["not-locked"])):
            self.assertEqual(self.ids("serious", text, "requirements.toml"), ids)


class Devcontainer(AuditCase):
    name = "devcontainer.json"

    def test_the_weak_sample(self):
        self.assertEqual(self.ids("serious", self.sample("weak")), [
            "capability", "credentials-mounted", "credentials-mounted", "docker-socket",
            "host-command", "host-namespace", "host-variable", "privileged", "ssh-agent",
            "unconfined"])

    def test_run_arguments_in_each_spelling(self):
        for ids, arguments in {
                "privileged": ["--privileged", "--privileged=true", "-it --privileged"],
                "capability": ["--cap-add=cap_sys_admin", "--cap-add ALL"],
                "unconfined": ["--security-opt apparmor:unconfined",
                               "--security-opt=label=disable"],
                "host-network": ["--net=host", "--network host", "--network name=host"],
                "device": ["--device /dev/sda", "--device-cgroup-rule a"],
                "system-mounted": ["--mount type=volume,dst=/d,volume-opt=device=/dev/sda1"],
                "docker-socket": ["-v /run/docker.sock:/s", "-v/run/podman/podman.sock:/s",
                                  "--use-api-socket",
                                  "--mount=type=bind,src=/var/run/docker.sock,dst=/s"],
                "credentials-mounted": ["-v ${localEnv:HOME}${localEnv:USERPROFILE}/.ssh:/s:ro",
                                        "--volume /Users/me/.aws/:/a", "-v /:/host", "-itv /:/host",
                                        "-tv/:/host", "-iv=/:/host", "--name -e -v /:/host",
                                        "--quantum -v /:/host",
                                        "--mount dst=/h,volume-opt=o=bind,volume-opt=device=/",
                                        '--mount "volume-opt=o=rw,lowerdir=/root",dst=/h'],
                "host-variable": ["-e NPM_TOKEN", "--env=A=${localEnv:AWS_SECRET_ACCESS_KEY}",
                                  "--env-host", "-ite NPM_TOKEN"],
                "": ["--privileged=false", "--cap-drop ALL", "-v cache:/cache", "-e TOKEN=hunter2",
                     "--env-host=0", "--label --privileged", "-lv /:/host",
                     "-v ~/.gitconfig:/g:ro", "-v ~/.ssh/known_hosts:/k:ro"]}.items():
            for words in arguments:
                self.assert_serious(ids, runArgs=words.split())

    def test_rules_for_devices(self):
        for rule, ids in (("b 8:* rmw", "device"), ("c *:* rmw", "device"), ("c 189:* rmw", "")):
            self.assert_serious(ids, runArgs=["--device-cgroup-rule", rule])
        self.assertIn("device", self.ids("warning", self.good(runArgs=["--device-cgroup-rule=c 9:1 r"])))

    def test_a_volume_can_be_a_bind_in_mounts_too(self):
        for mount in ("type=volume,target=/h,volume-opt=device=${localEnv:HOME},volume-opt=o=bind",
                      {"type": "volume", "source": "a,volume-opt=device=/", "target": "/h"}):
            self.assert_serious("credentials-mounted", mounts=[mount])

    def test_an_option_that_is_not_known_is_reported_without_its_value(self):
        for words, count in (("--quantum hunter2", 1), ("--quantum=hunter2 -iZt", 2), ("hunter2", 1),
                             ("--security-opt quantum=hunter2", 1), ("--mount quantum=hunter2", 1),
                             ("--rm -itm 1g --name=a --shm-size 1g -w /a", 0)):
            unknown = self.ids("unknown", self.good(runArgs=words.split()))
            self.assertEqual(unknown.count("unknown-option"), count, words)

    def test_features_that_bring_docker(self):
        self.assert_serious("privileged", features={"example.com/docker-in-docker:2": {}})
        self.assert_serious("docker-socket", features={"example.com/docker-outside-of-docker": {}})

    def test_egress_is_open_unless_the_file_closes_it(self):
        self.assertNotIn("open-network", self.ids("warning", self.good()))
        self.assertIn("open-network", self.ids("warning", self.good(runArgs=[])))
        self.assertLessEqual({"own-network", "compose"}, set(
            self.ids("unknown", self.good(runArgs=[], dockerComposeFile="compose.yml"))))
        self.assertIn("own-firewall", self.ids(
            "unknown", self.good(runArgs=[], postStartCommand="sudo init-firewall.sh")))
