"""The daemon under the faults of a production host."""

import os
import random
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

from harness import OBSD, events, functions, wait_for

# The full counts take minutes, so `make test-soak` runs them.
SOAK = bool(os.environ.get("OBSD_SOAK"))
KILLS = 200 if SOAK else 12
LOOP = 10000 if SOAK else 500


def sql(db, query):
    with closing(sqlite3.connect(f"file:{db.path}?mode=ro", uri=True)) as connection:
        return connection.execute(query).fetchall()


def snapshots(db, suffix="*"):
    return list(Path(f"{db.path}.snapshots").glob(f"*.{suffix}"))


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


def wait_reported(daemon, count):
    wait_for(lambda: daemon.status()["incidents"] == count, f"{count} incidents", timeout=600)


def test_kill_9_at_random_points_under_load(db, cgroup, start_daemon, widgets):
    chance = random.Random(1)
    worker = widgets.start(cgroup.spawn)
    worker.do(widgets.load, "create")
    crasher = widgets.start(cgroup.spawn)
    for _ in range(KILLS):
        daemon = subprocess.Popen([OBSD, "--db", db.path, "--cgroup", cgroup.path, "--rules",
                                   widgets.pack], stderr=subprocess.PIPE)
        # Most deaths come in the thick of the work, and some during the start.
        if chance.random() < 0.85:
            daemon.stderr.readline()
        deadline = time.monotonic() + chance.uniform(0, 0.15)
        crasher.send("crash-in-turn=4")
        while time.monotonic() < deadline:
            worker.do("use=300", "churn=30")
        daemon.kill()
        worker.do("use=300", "churn=30")
        daemon.communicate()
        assert crasher.process.stdout.readline()
    assert worker.finish() == 0

    saved = {path.stem for path in snapshots(db, "pending") + snapshots(db, "snapshot")}
    start_daemon()
    wait_for(lambda: not snapshots(db, "pending"), "the snapshots to be taken up")
    assert len(saved) >= KILLS // 2
    assert sorted(uuid for uuid, in sql(db, "SELECT uuid FROM incidents")) == sorted(saved)
    assert sql(db, "PRAGMA integrity_check") == [("ok",)]
    assert db.incidents("-1")[0]["seen"]["count"] == len(saved)


def test_100_processes_crash_at_once(db, cgroup, start_daemon, widgets):
    start_daemon()
    widgets.start(cgroup.spawn).do("crash-together=100")
    incidents = db.wait_incidents(100)
    assert len({incident["pid"] for incident in incidents}) == 100
    assert {functions(incident["backtrace"])[0] for incident in incidents} == {"null_it"}


def test_a_crash_loop_stays_bounded_and_counted(db, cgroup, start_daemon, widgets):
    daemon = start_daemon("--set", "retention.max_size=1M", "--set",
                          "retention.snapshot_max_size=256K")
    puppet = widgets.start(cgroup.spawn)
    puppet.do("crash-in-turn=1")
    [first] = db.wait_incidents(1)
    puppet.do(f"crash-in-turn={LOOP - 1}")
    wait_reported(daemon, LOOP)
    daemon.stop()
    kept = db.incidents()
    assert len(kept) < LOOP and {incident["seen"]["count"] for incident in kept} == {LOOP}
    assert (kept[-1]["id"], kept[0]["id"]) == (first["id"], LOOP)
    assert db.path.stat().st_size <= 1 << 20
    assert sum(path.stat().st_size for path in snapshots(db)) <= 256 << 10


def test_a_full_disk(db, cgroup, widgets, tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    log = tmp_path / "log"
    with log.open("w") as errors:
        daemon = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=4M none "$0" && exec "$@"',
             disk, OBSD, "--db", disk / "obsd.db", "--cgroup", cgroup.path], stderr=errors)
    try:
        wait_for(lambda: "watching" in log.read_text(), "obsd to start")
        inside = Path(f"/proc/{daemon.pid}/root{disk}")
        subprocess.run(["dd", "if=/dev/zero", f"of={inside}/filler"], capture_output=True,
                       check=False)
        widgets.start(cgroup.spawn).do("crash-in-turn=3")
        wait_for(lambda: "reports wait" in log.read_text(), "the complaint")
        assert "No space left" in log.read_text()
        (inside / "filler").unlink()
        wait_for(lambda: "incident 3:" in log.read_text(), "the incidents")
        assert len(list(inside.glob("obsd.db.snapshots/*.snapshot"))) == 3
    finally:
        daemon.terminate()
    assert daemon.wait() == 0


def test_a_locked_database(db, cgroup, start_daemon, widgets):
    daemon = start_daemon()
    with closing(sqlite3.connect(db.path, isolation_level=None)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        widgets.start(cgroup.spawn).do("crash-in-turn=3")
        wait_for(lambda: len(snapshots(db, "pending")) == 3, "the snapshots")
        wait_for(lambda: "reports wait" in daemon.log.read_text(), "the complaint")
        assert daemon.status()["snapshots_pending"] == 3
        # They are the first observer's, which has their files open.
        assert start_daemon().status()["snapshots_pending"] == 0
    db.wait_incidents(3)


def test_a_damaged_database_is_set_aside(db, cgroup, start_daemon, widgets):
    widgets.crash(db, "null")
    damaged = db.path.read_bytes()[:100].ljust(db.path.stat().st_size, b"\xa5")
    db.path.write_bytes(damaged)
    daemon = start_daemon()
    cgroup.spawn(widgets.program, "null").wait()
    wait_reported(daemon, 1)
    assert len(db.incidents()) == 1 and "was damaged" in daemon.log.read_text()
    assert damaged in [path.read_bytes() for path in db.path.parent.glob("obsd.db.*")
                       if path.is_file()]


def test_a_reused_pid_starts_with_no_history(db, widgets, tmp_path):
    # In a pid namespace of its own, where the next pid can be chosen and the host's is untouched.
    as_100 = f"echo 99 > /proc/sys/kernel/ns_last_pid; {widgets.program}"
    script = f"{as_100} {widgets.load} create free; {as_100} null; true"
    command = ["unshare", "--pid", "--fork", "--mount-proc", OBSD.with_name("obsctl"), "run",
               "--db", db.path, "--rules", widgets.pack, "sh", "-c", script]
    for _ in range(20):  # one of obsd's own threads may take the number first
        subprocess.run(command, capture_output=True, check=False)
        if (incident := db.incidents("-1")[0])["pid"] == 100:
            break
    assert incident["pid"] == 100
    assert incident["latest_destroys"] == [] and incident["coverage"]["packs"] == ["runtime"]


def test_1000_threads(db, widgets):
    incident = widgets.crash(db, "threads=1000", "create", "free", "use")
    assert events(incident["suspects"][0], "destroy")
    missing = sum(gap["count"] for gap in incident["gaps"] if gap["kind"] == "capture")
    assert len(incident["threads"]) + missing == 1001
    stacks = [functions(thread["backtrace"]) for thread in incident["threads"]]
    assert sum("idle_thread" in stack for stack in stacks) > 400


def test_10000_short_lived_processes_leave_nothing(db, cgroup, start_daemon, widgets):
    daemon = start_daemon("--rules", widgets.pack)
    puppet = widgets.start_watched(cgroup, daemon)
    puppet.do("run-briefly=10")
    before = descriptors(daemon), daemon.status()["history_bytes"]
    puppet.do("run-briefly=10000")
    wait_for(lambda: daemon.status()["processes_watched"] == 1, "them to be forgotten")
    wait_for(lambda: descriptors(daemon) <= before[0] + 1, "their files to be closed")
    assert daemon.status()["history_bytes"] <= before[1] + 4096
    puppet.do("create", "free")
    puppet.die_of("use")
    assert db.wait_incidents(1)[0]["verdict"]["kind"] == "use-after-destroy"
