#!/usr/bin/env python3
"""Prints the in-process runs per CPU second of two dryworld binaries, side by side.

Each sweeps its own `pay-invoice` with the `careful` agent, in interleaved rounds. The ratio is the
median of the rounds' ratios, and is above 1 if the second binary is the faster.
"""

import argparse
import statistics
from pathlib import Path

from dryworld_rate import RUNS, dryworld_rate

FAULTS = {"none": ["--faults", "none"], "drawn": []}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=Path)
    parser.add_argument("second", type=Path)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--runs", type=int, default=RUNS, help="in each round")
    args = parser.parse_args()

    print("faults    first   second  ratio  (lowest to highest)")
    for name, flags in FAULTS.items():
        first: list[float] = []
        second: list[float] = []
        turns = [(args.first, first), (args.second, second)]
        for _ in range(args.rounds):
            for binary, rates in turns:
                rates.append(dryworld_rate(binary, args.runs, *flags))
            # Neither always goes first.
            turns.reverse()
        ratios = [b / a for a, b in zip(first, second, strict=True)]
        print(
            f"{name:<6} {statistics.median(first):>8.0f} {statistics.median(second):>8.0f}"
            f"  {statistics.median(ratios):.2f}x  ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
