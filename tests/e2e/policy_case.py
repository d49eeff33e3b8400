"""For tests of policy: writing its files, asking `why`, and an /etc that only the test sees."""

import atexit
import ctypes
import functools
import json
import os
import subprocess
import unittest
from pathlib import Path

from harness import Case, public_directory, remove_tree

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
ADMINISTRATOR = Path("/etc/interpose/policy.json")
REALLY_ROOT = os.geteuid() == 0


@functools.cache
def private_etc():
    """From now on this process is root, and its changes to /etc go to a scratch directory."""
    libc = ctypes.CDLL(None, use_errno=True)
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(CLONE_NEWNS | (0 if REALLY_ROOT else CLONE_NEWUSER)) != 0:
        raise unittest.SkipTest("needs a mount namespace: " + os.strerror(ctypes.get_errno()))
    scratch = public_directory()
    atexit.register(remove_tree, scratch)
    script = """
        mount --make-rprivate /
        mount -t tmpfs none "$0"
        mkdir -m 755 "$0/upper" "$0/work"
        mount -t overlay none -o "lowerdir=/etc,upperdir=$0/upper,workdir=$0/work" /etc
        umount -l "$0"
    """
    try:
        if not REALLY_ROOT:
            Path("/proc/self/setgroups").write_text("deny")
            Path("/proc/self/uid_map").write_text(f"0 {user} 1")
            Path("/proc/self/gid_map").write_text(f"0 {group} 1")
        subprocess.run(["sh", "-ec", script, scratch], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise unittest.SkipTest(f"needs to mount: {error}")


def as_text(policy):
    return policy if isinstance(policy, (str, bytes)) else json.dumps(policy, indent=1)


class PolicyCase(Case):
    def set_user(self, policy):
        return self.write(self.home / ".config/interpose/policy.json", as_text(policy))

    def set_repository(self, policy):
        return self.write(".interpose.json", as_text(policy))

    def set_administrator(self, policy):
        private_etc()
        if not ADMINISTRATOR.exists():
            self.addCleanup(remove_tree, ADMINISTRATOR.parent)
        self.write(ADMINISTRATOR, as_text(policy), 0o644)
        ADMINISTRATOR.parent.chmod(0o755)

    def why(self, subject, *flags, **options):
        result = self.interpose("why", "--json", *flags, subject, status=None, **options)
        self.assertIn(result.returncode, (0, 1), result.stderr)
        answer = json.loads(result.stdout)
        self.assertEqual(answer["allowed"], result.returncode == 0)
        return answer

    def access(self, subject, *flags, **options):
        return self.why(subject, *flags, **options)["access"]
