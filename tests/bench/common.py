"""What the rows share: taking turns, daemons, and reading what a process has used."""

import contextlib
import itertools
import json
import re
import shutil
import statistics
import subprocess
import time
from collections import namedtuple
from pathlib import Path

from harness import BUILD, ROOT, Cgroup, Daemon, Database, compile_to, obsctl

PROGRAMS = Path(__file__).parent / "programs"
MIB = 1 << 20

Line = namedtuple("Line", "measure result target met", defaults=["", None])


class Unavailable(Exception):
    """This machine lacks something that the row needs."""


def need(program):
    if not shutil.which(program):
        raise Unavailable(f"{program} is not installed")


def output(*command, **options):
    return subprocess.run([*map(str, command)], stdout=subprocess.PIPE, text=True, check=True,
                          **options).stdout


def take_turns(repeats, **sides):
    """Calls each side in turn, starting with the next one each round. Returns their samples."""
    names = list(sides)
    samples = {name: [] for name in names}
    for turn in range(repeats):
        for name in names[turn % len(names):] + names[:turn % len(names)]:
            samples[name].append(sides[name]())
    return samples


def medians(repeats, **sides):
    return {name: statistics.median(samples)
            for name, samples in take_turns(repeats, **sides).items()}


def duration(ns):
    unit, size = next((one for one in [("s", 1e9), ("ms", 1e6), ("µs", 1e4)] if ns >= one[1]),
                      ("ns", 1))
    return f"{ns:,.0f} ns" if unit == "ns" else f"{ns / (1e3 if unit == 'µs' else size):.1f} {unit}"


def family(pid):
    """The process and its descendants, as folders in /proc."""
    folders = [Path(f"/proc/{pid}")]
    for children in folders[0].glob("task/*/children"):
        with contextlib.suppress(OSError):
            folders += [one for child in children.read_text().split() for one in family(child)]
    return folders


def cpu_ns(pid):
    """What the family's living processes have used."""
    total = 0
    for folder in family(pid):
        with contextlib.suppress(OSError):
            # The clock that clock_getcpuclockid() would name.
            total += time.clock_gettime_ns(~int(folder.name) << 3 | 2)
    return total


def settle(pid):
    """Waits until the family has next to nothing to do. Returns its CPU time."""
    used = cpu_ns(pid)
    while True:
        time.sleep(0.06)
        before, used = used, cpu_ns(pid)
        if used - before < 500_000:
            return used


def memory_bytes(pid):
    """The family's resident memory plus its BPF maps, each map counted once."""
    total = 0
    for folder in family(pid):
        mappings = re.findall(r"^[0-9a-f]+-(.*)\n(?:.*\n)*?Rss: +(\d+)",
                              (folder / "smaps").read_text(), re.M)
        total += 1024 * sum(int(size) for name, size in mappings if "bpf-map" not in name)
        maps = {}
        for path in folder.glob("fdinfo/*"):
            with contextlib.suppress(OSError):
                facts = dict(re.findall(r"^(\w+):\s+(\d+)$", path.read_text(), re.M))
                if "map_type" in facts:
                    # Older kernels charge nothing for a ring, type 27.
                    ring = int(facts["max_entries"]) if facts["map_type"] == "27" else 0
                    maps[facts["map_id"]] = max(int(facts["memlock"]), ring)
        total += sum(maps.values())
    return total


class Watcher(Daemon):
    """A daemon with a database and a cgroup of its own."""

    def __init__(self, folder, cgroup, *flags):
        super().__init__(Database(folder / "obsd.db"), cgroup, *flags)
        self.spawn = cgroup.spawn
        self.pid = self.process.pid

    def counts(self, pid):
        """How often the process's probes have fired, and how many of those events were lost."""
        probes = self.probes(pid).values()
        return sum(one["hits"] for one in probes), sum(one["lost"] for one in probes)


class Bench:
    def __init__(self, folder, brief):
        self.folder = folder
        self.brief = brief
        self.numbers = itertools.count()

    def scaled(self, full, brief=1):
        return brief if self.brief else full

    def build(self, name, *arguments):
        """Compiles once; a file name among the arguments is one in programs/."""
        path = self.folder / name
        words = [PROGRAMS / word if str(word).endswith((".c", ".S")) else word
                 for word in arguments]
        return path if path.exists() else compile_to(path, f"-I{ROOT}", "-D_GNU_SOURCE", *words)

    def build_with_obsd(self, name, *arguments):
        libraries = output("pkg-config", "--libs", "libbpf", "sqlite3", "jansson", "zlib",
                           "yaml-0.1").split()
        return self.build(name, *arguments, BUILD / "libobsd.a", *libraries, "-lm")

    def new_folder(self):
        (folder := self.folder / str(next(self.numbers))).mkdir()
        return folder

    @contextlib.contextmanager
    def watcher(self, *flags):
        with contextlib.closing(Cgroup()) as cgroup:
            daemon = Watcher(self.new_folder(), cgroup, *flags)
            try:
                yield daemon
            finally:
                daemon.stop()


def function_offsets(pack, file):
    """Where each of the pack's functions starts in the file."""
    results = json.loads(obsctl("rules", "coverage", "--json", "--rules", pack, file).stdout)
    return {probe["function"]: probe["offset"] for one in results for probe in one["probes"]}
