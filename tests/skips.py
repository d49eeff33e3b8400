"""skips.py RESULTS [ALLOWED]: lists the skipped cases in a JUnit file of ctest's.

A test of any kind reports one with a line "SKIP CASE: REASON". Given ALLOWED, a file in the form of
.ci/skips.txt, this fails if a skip is not in it.
"""

import re
import sys
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Iterator, NamedTuple
from xml.etree import ElementTree


class Skip(NamedTuple):
    test: str
    case: str
    reason: str

    def covers(self, other: "Skip") -> bool:
        return (fnmatchcase(other.test, self.test) and fnmatchcase(other.case, self.case)
                and other.reason == self.reason)


def read_results(path: str) -> Iterator[Skip]:
    for test in ElementTree.parse(path).iter("testcase"):
        # Not only at the start of a line: what came before may have left one unfinished.
        found = re.findall(r"SKIP (.+?):(?: |$)(.*)", test.findtext("system-out", ""), re.MULTILINE)
        if not found and test.get("status") in ("notrun", "disabled"):
            found = [("(every case)", "")]
        explained = {case for case, reason in found if reason}
        for case, reason in set(found):
            if reason or case not in explained:
                yield Skip(test.attrib["name"], case, reason or "no reason given")


def read_allowed(path: str) -> Iterator[Skip]:
    for number, line in enumerate(Path(path).read_text().splitlines(), 1):
        if match := re.fullmatch(r"([^#\s]\S*) +(.+?): +(.+)", line.strip()):
            yield Skip(*match.groups())
        elif line.strip() and not line.lstrip().startswith("#"):
            sys.exit(f"{path}:{number}: expected TEST CASE: REASON")


def show(skips: list[Skip]) -> None:
    by_reason = defaultdict(list)
    for skip in sorted(skips):
        by_reason[skip.reason].append(skip)
    for reason, group in by_reason.items():
        print(f"  {reason}")
        for skip in group:
            print(f"    {skip.test} {skip.case}")


def main(results: str, allowed_path: str = "") -> int:
    skips = list(read_results(results))
    if skips:
        print("\nSkipped:")
        show(skips)
    print(f"Skips in all: {len(skips)}")
    if not allowed_path:
        return 0
    allowed = list(read_allowed(allowed_path))
    unlisted = [skip for skip in skips if not any(entry.covers(skip) for entry in allowed)]
    if unlisted:
        print(f"\nFAILED: these skips are not in {allowed_path}. Make them run, or list them:")
        for skip in sorted(unlisted):
            print(f"  {skip.test} {skip.case}: {skip.reason}")
    return 1 if unlisted else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
