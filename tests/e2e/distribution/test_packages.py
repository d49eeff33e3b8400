"""Which packages .ci/setup.sh asks for, with stand-ins for Debian's tools."""

from harness import SOURCE, SYSTEM_PATH, Case


class Packages(Case):
    def test_the_first_alternative_that_exists_is_chosen(self):
        # As the real one does, it goes on writing after the line that matters.
        self.write("bin/apt-cache", '#!/bin/sh\n[ "$2" = second ] || exit 0\n'
                   'echo "  Candidate: 1.0"\nexec seq 100000\n', mode=0o755)
        result = self.native("bash", "-o", "pipefail", "-c",
                             '. "$0"; first_available "first|second|third"', SOURCE / ".ci/setup.sh",
                             env={"PATH": f"{self.workspace}/bin:{SYSTEM_PATH}"})
        self.assertEqual(result.stdout, "second\n")
