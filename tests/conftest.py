import os

import pytest
from harness import Cgroup, Daemon, Database, require


@pytest.fixture
def root():
    require(os.geteuid() == 0, "loading probes needs root")


@pytest.fixture
def db(root, tmp_path):
    """An empty database for a test that loads probes."""
    return Database(tmp_path / "obsd.db")


@pytest.fixture
def cgroup(root):
    group = Cgroup()
    yield group
    group.close()


@pytest.fixture
def start_daemon(db, cgroup):
    """Starts obsd on the test's cgroup and database, with further flags."""
    started = []

    def start(*flags):
        started.append(Daemon(db, cgroup, *flags))
        return started[-1]

    yield start
    for daemon in started:
        daemon.stop()
