"""A repair loop that learns from each test: python3 revise_and_test.py stats.py 'python3 -m pytest -q'"""

import sys
from pathlib import Path

import calibrev

file, tests = Path(sys.argv[1]), sys.argv[2]
before = calibrev.run_tests(tests, file)
if before.passed:
    sys.exit("the tests pass already")
reviser = calibrev.Reviser()
for revision in reviser.stream(file, f"Fix the bug in this code.\n\n{before.failure}", candidates=8):
    verdict = calibrev.run_tests(tests, file, revision.text)
    reviser.feedback(revision, verdict.passed)
    if verdict.passed:
        print(revision.diff, end="")
        break
else:
    sys.exit("no candidate passed")
