"""--profile, with stand-ins for the agents and mocks of their APIs in a private network."""

from harness import SYSTEM_PATH, Case
from network_mocks import Web, certificates, isolate

KEY = "sk-real-key-of-the-user"


def setUpModule():
    isolate()


class Claude(Case):
    name, host, variable = "claude", "api.anthropic.com", "ANTHROPIC_API_KEY"
    header, scheme = "x-api-key", ""
    settings, inner_sandbox_off = "/etc/claude-code/managed-settings.json", '"enabled": false'

    def setUp(self):
        super().setUp()
        self.api = Web(self, 443, tls=True)
        program = self.write(self.home / ".local/share/agent/versions/1",
                             '#!/bin/sh\nexec sh -ec "$1"\n', 0o755)
        link = self.write(self.home / ".local/bin/other").with_name(self.name)
        link.symlink_to(program)
        self.environment["PATH"] = f"{link.parent}:{SYSTEM_PATH}"
        self.flags = ["--profile", self.name, "--ca-file", certificates().authority,
                      "--add-host", f"{self.host}:127.0.0.1"]

    def agent(self, script, **options):
        return self.sandbox(self.name, script, flags=self.flags, **options).stdout

    def call(self, key):
        return f'curl -sS -H "{self.header}: {self.scheme}{key}" -d {{}} https://{self.host}/v1/echo'

    def test_the_api_gets_the_key_and_the_agent_never_does(self):
        output = self.agent("env; " + self.call("$" + self.variable), env={self.variable: KEY})
        self.assertNotIn(KEY, output)
        self.assertEqual([request.headers[self.header] for request in self.api.requests],
                         [self.scheme + KEY])

    def test_a_key_that_the_agent_stored_works_in_the_next_run(self):
        self.agent(f"echo ${self.variable} > ~/key", env={self.variable: KEY})
        self.agent(self.call("$(cat ~/key)"), env={self.variable: KEY})
        self.assertEqual(self.api.requests[0].headers[self.header], self.scheme + KEY)

    def test_another_accounts_key_is_refused(self):
        self.agent(self.call("sk-of-someone-else") + " --fail", env={self.variable: KEY}, status=22)
        self.assertEqual(self.api.requests, [])

    def test_no_other_host_is_allowed(self):
        self.flags += ["--add-host", "mock.test:127.0.0.1"]
        self.agent("if curl -s https://mock.test/; then exit 1; fi")
        self.assertEqual(self.api.connections, 0)

    def test_a_login_outlives_apply_and_discard(self):
        self.agent("echo first > ~/token; touch work")
        self.interpose("apply")
        self.agent("sed -i s/first/refreshed/ ~/token; touch more")
        self.interpose("discard")
        self.agent(self.call("$(cat ~/token)"))
        self.assertEqual(self.api.requests[0].headers[self.header], self.scheme + "refreshed")
        self.assertFalse((self.home / "token").exists())
        self.sandbox("cat", self.home / "token", status=1)

    def test_its_own_sandbox_is_switched_off(self):
        self.assertIn(self.inner_sandbox_off, self.agent(f"cat {self.settings}"))

    def test_audit_finds_nothing_serious(self):
        self.interpose("audit", "--profile", self.name, env={self.variable: KEY})


class Codex(Claude):
    name, host, variable = "codex", "api.openai.com", "OPENAI_API_KEY"
    header, scheme = "Authorization", "Bearer "
    settings, inner_sandbox_off = "/etc/codex/managed_config.toml", "danger-full-access"
