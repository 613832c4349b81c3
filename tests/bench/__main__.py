"""Measures what watching costs, and prints a Markdown table of the results and their targets.

The two sides of each comparison take turns within one run, and a figure is the median of its
repeats. Every probe, the baselines' too, is attached to a process that this program started.
"""

import argparse
import os
import platform
import re
import sys
import tempfile
import time
import traceback
from pathlib import Path

import pytest

from bench import incidents, probes, workloads
from bench.common import Bench, Unavailable

ROWS = {row.__name__: row for row in [*probes.ROWS, *workloads.ROWS, *incidents.ROWS]}
VERDICTS = {True: "met", False: "**missed**", None: ""}


def parse_arguments():
    listing = "\n".join(f"  {name:12} {row.__doc__.splitlines()[0]}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(prog="make bench ROWS=", description=__doc__,
                                     epilog=f"rows:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="all of them, if none is named")
    parser.add_argument("--brief", action="store_true",
                        help="only show that the rows run; the figures mean nothing")
    arguments = parser.parse_args()
    for name in set(arguments.rows) - set(ROWS):
        parser.error(f"no row is called {name}; there are: {', '.join(ROWS)}")
    if os.geteuid() != 0:
        parser.error("loading probes needs root")
    return arguments


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, "
            f"Linux {platform.release()}; load average {os.getloadavg()[0]:.2f} at the start")


def run_row(name, bench):
    """Prints the row's lines. False if it broke; missing a target is a result like any other."""
    started = time.monotonic()
    log = bench.folder / f"{name}.log"
    # Children's chatter would break up the table, so it is shown only if the row fails.
    with log.open("w") as file:
        os.dup2(file.fileno(), 2)
    try:
        for line in ROWS[name](bench):
            print(f"| {line.measure} | {line.result} | {line.target} | {VERDICTS[line.met]} |",
                  flush=True)
    except (Unavailable, pytest.skip.Exception) as reason:
        print(f"| {name} | not measured: {reason} | | |", flush=True)
    except Exception:
        print(log.read_text(errors="replace")[-2000:], traceback.format_exc(), file=sys.stderr)
        print(f"| {name} | failed to run | | |", flush=True)
        return False
    finally:
        if not sys.stdout.isatty():
            print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr)
    return True


def main():
    arguments = parse_arguments()
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    print(describe_machine() + (". A brief run: the figures mean nothing." * arguments.brief))
    print("\n| Measure | Result | Target | |\n|---|---|---|---|", flush=True)
    # Not /tmp, which may be memory: core dumps and databases go to a disk in real life.
    with tempfile.TemporaryDirectory(prefix="obsd-bench-", dir="/var/tmp") as folder:
        os.chdir(folder)
        bench = Bench(Path(folder), arguments.brief)
        return 0 if all([run_row(name, bench) for name in arguments.rows or ROWS]) else 1


sys.exit(main())
