import subprocess
from pathlib import Path

import pytest
from harness import compile_to

HERE = Path(__file__).parent


class Puppet:
    """programs/puppet.c, taking its commands one at a time."""

    def __init__(self, process):
        self.process = process
        self.pid = process.pid

    def do(self, *commands):
        """Returns the pid of the process that obeyed."""
        for command in commands:
            self.send(command)
            answer = self.process.stdout.readline()
            assert answer, f"the puppet ended at {command} with {self.process.wait()}"
        return int(answer)

    def send(self, command):
        self.process.stdin.write(command + "\n")
        self.process.stdin.flush()

    def die_of(self, command):
        self.send(command)
        return self.process.wait()

    def finish(self):
        self.process.stdin.close()
        return self.process.wait()


class Widgets:
    """The stand-in library, its pack, and the program that drives it."""

    def __init__(self, folder):
        self.folder = folder
        self.pack = HERE / "widget.yaml"
        self.library = compile_to(folder / "libwidget.so", HERE / "programs/widget.c",
                                  "-shared", "-fPIC", "-s")
        self.program = compile_to(folder / "puppet", HERE / "programs/puppet.c", "-ldl")
        self.load = f"load={self.library}"

    def crash(self, db, *commands, flags=()):
        return db.crash(self.program, self.load, *commands, rules=[self.pack], flags=flags)

    def start(self, spawn, *prefix, **options):
        return Puppet(spawn(*prefix, self.program, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            text=True, **options))

    def start_watched(self, cgroup, daemon):
        puppet = self.start(cgroup.spawn)
        puppet.do(self.load)
        daemon.wait_attached(puppet.pid, "widget_free")
        daemon.wait_attached(puppet.pid, "widget_new")
        return puppet


@pytest.fixture(scope="session")
def widgets(tmp_path_factory):
    return Widgets(tmp_path_factory.mktemp("widgets"))
