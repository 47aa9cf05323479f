"""Run the parts, each in a process of its own. Needs the `test` extra."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

import psutil

from benchmarks import speed
from benchmarks.speed.timing import Bench, isolated

PARTS = {name: name for name in ("commands", "library", "files", "gpu", "cohorts", "studies")} | {
    "slicer": "application"
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=speed.__doc__)
    parser.add_argument("data", type=Path, metavar="DATA", help="the folder of public scans")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--repeats", type=int, default=1, metavar="N", help="the median of N runs; default: 1")
    parser.add_argument("--cases", type=int, default=9, metavar="N", help="CTs in the batch; default: 9")
    parser.add_argument("--usual", action="store_true", help="leave out the inputs of ten times the size")
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="keep the generated inputs (2.5 GB) here")
    options, failed, start = parser.parse_args(), [], time.perf_counter()
    memory = psutil.virtual_memory().total / 1e9
    print(f"{os.cpu_count()} threads, {memory:.0f} GB of memory, median of {options.repeats}.", flush=True)
    with tempfile.TemporaryDirectory() as name:
        data, inputs = options.data.resolve(), (options.inputs or Path(name, "inputs")).resolve()
        bench = Bench(data, inputs, Path(name), options.repeats, options.cases, options.usual)
        for part in [part for part in PARTS if part in options.only]:
            print(f"\n## {part}", flush=True)
            try:
                isolated(f"{PARTS[part]}:run", bench)
            except Exception:
                traceback.print_exc()
                failed.append(part)
    print(f"\nThe run took {(time.perf_counter() - start) / 60:.1f} minutes.")
    if failed:
        print(f"These parts failed: {', '.join(failed)}.", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
