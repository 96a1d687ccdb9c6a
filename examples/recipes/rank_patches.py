"""Tests another model's versions of a file, the likeliest first, and learns what its confidences are worth.

python3 rank_patches.py stats.py 'python3 -m pytest -q' patched/*.py
"""

import sys
from pathlib import Path

import calibrev

file, tests, versions = Path(sys.argv[1]), sys.argv[2], sys.argv[3:]
# Each author succeeds at a rate of its own, so each needs a workload of its own.
reviser = calibrev.Reviser(workload="other-model")
scored = {name: reviser.score(file, Path(name)) for name in versions}
for name, revision in sorted(scored.items(), key=lambda pair: -(pair[1].confidence or 0)):
    verdict = calibrev.run_tests(tests, file, revision.text)
    # The unlikely ones are tested too, or the record would learn nothing about their kind.
    reviser.feedback(revision, verdict.passed)
    print(f"{revision.confidence or 0:.2f}\t{revision.verdicts} verdicts\t{verdict.result}\t{name}")
