import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE, compile_to, require, wait_for
from receivers import Receiver, fetch, free_port

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="session", autouse=True)
def no_proxy():
    """obsd honours proxy settings, and these tests stay on loopback."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        yield


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    require(os.geteuid() == 0, "loading probes needs root")
    return compile_to(tmp_path_factory.mktemp("bin") / "sessions", PROGRAMS / "sessions.c")


@pytest.fixture
def receiver():
    """Makes receivers, which are listening unless `up` is false."""
    made = []

    def make(*script, up=True, **options):
        made.append(Receiver(*script, **options))
        return made[-1].start() if up else made[-1]

    yield make
    for one in made:
        one.close()


class Host:
    """obsd with an export configuration, and a program to crash under it."""

    def __init__(self, db, cgroup, start_daemon, program):
        self.db = db
        self.cgroup = cgroup
        self.start_daemon = start_daemon
        self.program = program
        self.config = db.path.with_name("obsd.yaml")
        self.address = f"127.0.0.1:{free_port()}"
        self.daemon = None

    def configure(self, *sinks, **settings):
        export = {"sinks": sinks, "metrics_listen": self.address.split(":")[1], **settings}
        self.config.write_text(json.dumps({"export": export}))

    def start(self, *sinks, flags=(), **settings):
        self.configure(*sinks, **settings)
        self.daemon = self.start_daemon("--config", self.config, *flags)

    def crash(self, count=1, program=None):
        """Returns once that many more crashes are stored."""
        before = self.metric("incidents_total")
        self.cgroup.spawn(program or self.program, "many", count).wait(PATIENCE)
        wait_for(lambda: self.metric("incidents_total") == before + count, "the incidents",
                 PATIENCE + count)

    def spawn(self, *arguments, program=None):
        return self.cgroup.spawn(program or self.program, *arguments, stdin=subprocess.PIPE)

    def uuids(self):
        return [incident["uuid"] for incident in reversed(self.db.incidents())]

    def metrics(self):
        return fetch(f"http://{self.address}/metrics")[1]

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        samples = re.findall(rf"^obsd_{name}(\{{.*\}})? (\S+)$", self.metrics(), re.MULTILINE)
        return sum(float(value) for found, value in samples
                   if all(f'{key}="{wanted}"' in found for key, wanted in labels.items()))

    def wait_metric(self, name, value, **labels):
        wait_for(lambda: self.metric(name, **labels) == value, f"{name}{labels} to be {value}")

    def wait_log(self, text):
        wait_for(lambda: text in self.daemon.log.read_text(), f"the log to say {text!r}")


@pytest.fixture
def host(db, cgroup, start_daemon, program):
    return Host(db, cgroup, start_daemon, program)
