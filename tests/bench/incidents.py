"""From a fault to its report, and finding a report again."""

import contextlib
import json
import resource
import shutil
import sqlite3
import statistics
import subprocess
import time
from pathlib import Path

import reports
from harness import OBSCTL, PATIENCE
from real.inference import ml_flags

from bench.common import MIB, Line, Unavailable, duration, medians, output, settle

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def fault(process, ready=lambda: None):
    """Has programs/crash.c crash. Returns when it did, by the monotonic clock."""
    assert process.stdout.readline() == "ready\n"
    ready()
    process.stdin.close()
    return int(process.stdout.readline())


def has_incident(path):
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
        return db.execute("SELECT 1 FROM incidents").fetchone()


def report(bench, command, function):
    """The time until a new daemon's incident can be read, and the bytes that it keeps."""
    with bench.watcher() as watcher:
        faulted = fault(watcher.spawn(*command, **PIPES), lambda: settle(watcher.pid))
        while not has_incident(watcher.db.path):
            assert time.monotonic_ns() - faulted < PATIENCE * 1e9, "no incident came"
            time.sleep(0.002)
        elapsed = time.monotonic_ns() - faulted
        [incident] = watcher.db.incidents()
        assert function in [frame["function"] for frame in incident["backtrace"]]
        snapshots = Path(f"{watcher.db.path}.snapshots").rglob("*")
        return elapsed, len(json.dumps(incident)) + sum(one.stat().st_size for one in snapshots)


def core_dump(bench, command):
    """The time until the process has gone, and the size of its core."""
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    folder = bench.new_folder()
    with subprocess.Popen(command, cwd=folder, preexec_fn=allow_cores, **PIPES) as process:
        faulted = fault(process)
        process.wait()
        elapsed = time.monotonic_ns() - faulted
    [size] = [core.stat().st_size for core in folder.iterdir()]
    shutil.rmtree(folder)
    return elapsed, size


def crash(bench):
    """fault to queryable incident, against a core dump"""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    if pattern.startswith(("|", "@")) or "/" in pattern:
        raise Unavailable("kernel.core_pattern sends cores elsewhere, and is not ours to change")
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    size = str(bench.scaled(2048, 64))
    plain = [bench.build("crash", "crash.c"), size]
    large = [bench.build("crash-tf", "crash.c", "-DTENSORFLOW", *ml_flags("tensorflow")), size]
    rounds = [(*core_dump(bench, plain), *report(bench, plain, "fail"),
               report(bench, large, "TF_GraphOperationByName")[0]) for _ in range(bench.scaled(3))]
    core_ns, core_bytes, ns, kept, large_ns = map(statistics.median, zip(*rounds))
    yield Line(f"Fault to queryable incident for a {size} MiB process, against its core dump",
               f"{core_ns / ns:.0f}× sooner ({duration(ns)} against {duration(core_ns)})",
               "≥ 30× sooner", core_ns / ns >= 30)
    yield Line("Its snapshot and report, against that core",
               f"{core_bytes / kept:,.0f}× smaller ({kept / 1024:.0f} KiB against "
               f"{core_bytes / MIB:,.0f} MiB)", "≥ 5,000× smaller", core_bytes / kept >= 5000)
    yield Line("The same with libtensorflow to symbolise, first time",
               f"{core_ns / large_ns:.1f}× sooner ({duration(large_ns)})", "≥ 5× sooner",
               core_ns / large_ns >= 5)


def database_of(bench, count):
    """One incident stored in the real way, then copied in SQL with the pids 2 to `count`."""
    path = reports.stored(bench.new_folder(), reports.sample()).path
    changes = {"id": "n", "pid": "n", "ns_pid": "n", "time_us": "time_us + n",
               "uuid": "lower(hex(randomblob(16)))"}
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        columns = [changes.get(name, name)
                   for _, name, *_ in db.execute("PRAGMA table_info(incidents)")]
        db.execute(f"""WITH RECURSIVE copies(n) AS
                           (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < {count})
                       INSERT INTO incidents SELECT {", ".join(columns)} FROM incidents, copies""")
        db.execute("""INSERT INTO incident_reports
                      SELECT id, (SELECT report FROM incident_reports WHERE id = 1)
                      FROM incidents WHERE id > 1""")
    return path


def query(bench):
    """obsctl query --pid in a large database"""
    many = bench.scaled(100_000, 2000)

    def timer(count):
        db = database_of(bench, count)

        def sample():
            started = time.monotonic_ns()
            output(OBSCTL, "query", "--db", db, "--pid", count // 2)
            return time.monotonic_ns() - started
        return sample

    cost = medians(bench.scaled(51, 3), few=timer(100), many=timer(many))
    yield Line(f"`obsctl query --pid` with {many:,} incidents, against 100",
               f"{cost['many'] / cost['few']:.2f}× ({duration(cost['many'])} against "
               f"{duration(cost['few'])})", "≤ 1.5×", cost["many"] / cost["few"] <= 1.5)


ROWS = [crash, query]
