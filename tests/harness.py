"""What the end-to-end tests share: building programs, running them under obsd, reading incidents.

Tests watch only processes they started: through `obsctl run`, or in a cgroup of their own.
"""

import json
import os
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("OBSD_BUILD", ROOT / "build")).resolve()
OBSD = BUILD / "obsd"
OBSCTL = BUILD / "obsctl"
OPTIMISED = ["-O2", "-g", "-fomit-frame-pointer", "-pthread"]
PATIENCE = float(os.environ.get("OBSD_TEST_PATIENCE", "90"))


def require(condition, reason):
    """Skips with the reason; under CI a missing prerequisite is a failure."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def wait_for(condition, what, timeout=PATIENCE):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def compile_to(output, *arguments):
    """Builds optimised C or C++; the arguments are sources and further flags."""
    words = [str(argument) for argument in arguments]
    compiler = "g++" if any(word.endswith(".cpp") for word in words) else "gcc"
    subprocess.run([compiler, *OPTIMISED, "-o", str(output), *words], check=True)
    return Path(output)


def obsctl(*arguments, timeout=PATIENCE, **options):
    return subprocess.run([str(OBSCTL), *map(str, arguments)], capture_output=True, text=True,
                          errors="replace", timeout=timeout, check=False, **options)


def functions(frames):
    return [frame["function"] for frame in frames]


def events(suspect, kind):
    return [event for event in suspect["events"] if event["event"] == kind]


class Database:
    """One database, and the commands that use it."""

    def __init__(self, path):
        self.path = Path(path)

    def obsctl(self, verb, *arguments, **options):
        return obsctl(verb, "--db", self.path, *arguments, **options)

    def json(self, verb, *arguments):
        result = self.obsctl(verb, "--json", *arguments)
        assert result.returncode in (0, 1), result.stderr
        return json.loads(result.stdout)

    def incidents(self, *filters):
        return self.json("query", *filters)

    def wait_incidents(self, count):
        """The incidents, newest first, once there are exactly that many."""
        wait_for(lambda: len(self.json("list")) >= count, f"{count} incidents")
        incidents = self.incidents()
        assert len(incidents) == count
        return incidents

    def violations(self, *filters):
        return self.json("query", "--violations", *filters)

    def run(self, *command, rules=(), flags=(), **options):
        """Runs a command under `obsctl run` and returns the completed process."""
        packs = [word for pack in rules for word in ("--rules", pack)]
        return self.obsctl("run", *packs, *flags, "--", *command, **options)

    def crash(self, *command, **options):
        """Runs a command that must leave exactly one new incident, and returns that."""
        before = len(self.incidents()) if self.path.exists() else 0
        result = self.run(*command, **options)
        incidents = self.incidents()
        assert len(incidents) == before + 1, result.stderr
        return incidents[0]


class Cgroup:
    """A cgroup of the test's own, and the processes started in it."""

    def __init__(self, name=None):
        mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
        roots = [mount[1] for mount in mounts if mount[2] == "cgroup2"]
        require(roots, "cgroup v2 is not mounted")
        self.path = Path(roots[0]) / (name or f"obsd-test-{uuid.uuid4().hex[:12]}")
        self.path.mkdir()
        self.children = []

    def spawn(self, *command, **options):
        def enter():
            (self.path / "cgroup.procs").write_text("0")

        self.children.append(subprocess.Popen([*map(str, command)], preexec_fn=enter, **options))
        return self.children[-1]

    def close(self):
        def emptied():
            pids = (self.path / "cgroup.procs").read_text().split()
            for pid in pids:
                try:
                    os.kill(int(pid), signal.SIGKILL)
                except ProcessLookupError:
                    pass
            return "populated 0" in (self.path / "cgroup.events").read_text()

        wait_for(emptied, "the cgroup to empty")
        for child in self.children:
            child.wait()
        self.path.rmdir()


class Daemon:
    """obsd, watching one cgroup."""

    def __init__(self, db, cgroup, *flags):
        self.db = db
        self.log = db.path.with_name(f"obsd-{uuid.uuid4().hex[:8]}.log")
        with self.log.open("w") as log:
            command = [OBSD, "--db", db.path, "--cgroup", cgroup.path, *flags]
            self.process = subprocess.Popen([*map(str, command)], stderr=log)
        wait_for(self._ready, "obsd to start")

    def _ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return "obsd: watching" in self.log.read_text()

    def status(self):
        return next(one for one in self.db.json("status")["observers"]
                    if one["pid"] == self.process.pid)

    def probes(self, pid):
        """The state of each probed function of a process, by name."""
        return {probe["function"]: probe for process in self.status()["processes"]
                if process["pid"] == pid for probe in process["probes"]}

    def wait_attached(self, pid, function):
        wait_for(lambda: self.probes(pid).get(function, {}).get("state") == "attached",
                 f"a probe on {function}")

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            assert self.process.wait(PATIENCE) == 0, self.log.read_text()
