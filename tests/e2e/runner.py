"""runner.py [UNITTEST-ARGUMENT...]: unittest, telling ctest and tests/skips.py what did not run."""

import sys
import unittest

ALL_SKIPPED = 77


class Result(unittest.TextTestResult):
    any_passed = False

    def addSuccess(self, test):
        super().addSuccess(test)
        self.any_passed = True

    def addSubTest(self, test, subtest, err):
        super().addSubTest(test, subtest, err)
        self.any_passed |= err is None


class Runner(unittest.TextTestRunner):
    resultclass = Result


def main():
    result = unittest.main(module=None, testRunner=Runner, exit=False).result
    # An expected failure checks no more than a skip does.
    skips = [*result.skipped, *((test, "expected to fail") for test, _ in result.expectedFailures)]
    for test, reason in skips:
        print("\nSKIP", " ".join(f"{test.id()}: {reason}".split()), end="")
    print()
    if not result.wasSuccessful():
        return 1
    if result.any_passed:
        return 0
    return ALL_SKIPPED if skips else "no case ran"


if __name__ == "__main__":
    sys.exit(main())
