"""Prints the table of docs/evaluation.md, and exits 1 if a row is outside its limits. Arguments pick rows by a word."""

import sys

import numpy as np

from benchmarks.coverage import real, synthetic
from liftkit.notes import collected_notes

MOST_FALSE_FINDINGS, MOST_MISSES_A_SIDE, MOST_COVERAGE = 0.10, 0.035, 0.98


def average(experiment, runs):
    random = np.random.default_rng(0)
    with collected_notes():
        return np.mean([experiment(random) for _ in range(runs)], axis=0)


def main(words):
    def chosen(experiments):
        return {key: each for key, each in experiments.items() if all(word in " ".join(key) for word in words)}

    outside = []
    print("| Data | What, and how the truth is known | Runs | False findings | Too high | Too low | Covers |")
    print("| --- " * 7 + "|")
    for key, (experiment, runs) in chosen(real.FINDINGS).items():
        share = average(experiment, runs)
        print(f"| {' | '.join(key)} | {runs:,} | {share:.1%} | | | |", flush=True)
        outside += [key] * bool(share > MOST_FALSE_FINDINGS)
    for key, (experiment, runs) in chosen(real.INTERVALS | synthetic.INTERVALS).items():
        above, below = np.reshape(average(experiment, runs), (2, -1))
        covers = 1 - above - below
        spread = " to ".join(dict.fromkeys(f"{share:.1%}" for share in (covers.min(), covers.max())))
        print(f"| {' | '.join(key)} | {runs:,} | | {above.max():.1%} | {below.max():.1%} | {spread} |", flush=True)
        is_within = max(above.max(), below.max()) <= MOST_MISSES_A_SIDE and covers.max() <= MOST_COVERAGE
        outside += [key] * (not is_within)
    if outside:
        raise SystemExit("Outside the limits:\n" + "\n".join(": ".join(key) for key in outside))


if __name__ == "__main__":
    main(sys.argv[1:])
