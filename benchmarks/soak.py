"""Two million comments through one worker. Fails unless its memory stays flat."""

import sys

from benchmarks.corpus import report
from benchmarks.made_up import made_up
from benchmarks.workers import running_worker

if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2_000_000
    sizes = []
    with running_worker() as bench:
        for number, _ in enumerate(bench.verdicts(made_up(count)), 1):
            if number % (count // 10) == 0:
                sizes.append(bench.megabytes())
                report(f"after {number:,} verdicts", f"{sizes[-1]:,.0f} MB")
    if len(sizes) < 10 or max(sizes) > 1.1 * sizes[0]:
        sys.exit("memory grew by more than a tenth")
