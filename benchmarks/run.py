#!/usr/bin/env python3
"""Run tallyflow and its peers in turn, check each answer, and print time, memory and ratios.

Inputs are generated into DIR on first use. Run it on an otherwise idle machine.
"""

import argparse
from pathlib import Path

from harness import CORES, Bench, compile_bytecode, compile_kernels
from suites import SUITES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dir", type=Path, help="for inputs and work; all suites need 40 GB")
    parser.add_argument("suites", nargs="*", help=f"default: all of {', '.join(SUITES)}")
    parser.add_argument("--scale", type=float, default=1, help="a share of the full size")
    parser.add_argument("--repeat", type=int, default=1, help="report the best of this many runs")
    parser.add_argument("--only-ours", "--no-peers", action="store_true", help="run no peers")
    parser.add_argument("--skip", action="append", default=[], help="a peer, engine or interface")
    parser.add_argument("--shape", action="append", help="run only this shape of breadth")
    parser.add_argument("--seed", type=int, default=1, help="of breadth's inputs")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"no suite named {', '.join(sorted(unknown))}")
    args.dir.mkdir(parents=True, exist_ok=True)
    bench = Bench(
        args.dir, args.scale, args.repeat, not args.only_ours, args.skip, args.shape, args.seed
    )
    compile_bytecode()
    compile_kernels()
    for name in args.suites or SUITES:
        print(f"\n{name}, {CORES} cores\n")
        if name != "breadth":  # which has columns of its own
            print("| Run | Seconds | Peak MB | |\n|---|---|---|---|")
        SUITES[name](bench)


if __name__ == "__main__":
    main()
