"""The one test that leaves this machine: npm installs a real package from its own registry."""

import os
import subprocess

from harness import Case

# How this machine reaches its registry, if it is behind a company's proxy.
PASSED = ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "NODE_EXTRA_CA_CERTS",
          "SSL_CERT_FILE")


class RealPackage(Case):
    def setUp(self):
        super().setUp()
        self.environment.update({name: os.environ[name] for name in PASSED if name in os.environ})
        self.environment["npm_config_registry"] = subprocess.run(
            ["npm", "config", "get", "registry"], cwd="/", check=True, capture_output=True,
            text=True).stdout.strip()
        if self.native("npm", "view", "--fetch-retries=0", "minimist@1.2.8", "version",
                       status=None).returncode != 0:
            self.skipTest("npm does not reach its registry from this machine")
        self.write("package.json", '{"dependencies": {"minimist": "1.2.8"}}')

    def test_it_installs_with_the_preset_and_says_so_without(self):
        refused = self.sandbox("npm", "install", flags=["--env", "npm_config_registry"], status=1)
        self.assertIn("--allow @npm", refused.stderr)
        self.sandbox("npm", "install", "--no-audit", flags=["--allow", "@npm"])
        self.assertEqual(self.shell("node -p 'require(\"minimist\")([\"-n5\"]).n'"), "5\n")
