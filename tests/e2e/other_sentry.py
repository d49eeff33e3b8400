"""Running interpose with a test build in place of its sentry."""

import atexit
import functools
import shutil

from harness import BUILD, Case, public_directory, remove_tree


@functools.cache
def installation(sentry):
    copy = public_directory()
    atexit.register(remove_tree, copy)
    for folder in ("bin", "libexec"):
        shutil.copytree(BUILD / folder, copy / folder)
    shutil.copy(BUILD / "tests" / sentry, copy / "libexec/interpose/interpose-sentry")
    return copy


class OtherSentry(Case):
    def run_with(self, sentry, *arguments):
        """interpose run ARGUMENTS, whatever its status."""
        wrapper = self.command()[:-1]
        return self.native(*wrapper, installation(sentry) / "bin/interpose", "run", *arguments,
                           status=None, timeout=30)
