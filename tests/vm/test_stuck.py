"""A stuck process or file server must stall neither obsd nor, through obsd, the host.

These run in a guest because the fault that they guard against stops every fork on the machine.
"""

import json

import pytest
from harness import OBSD
from vm.guest import HERE, Guest, compile_for_guest
from vm.workload import PACK, Tenant, assert_blames, build_programs, eventually


@pytest.fixture(scope="module")
def guest():
    with Guest("6.1") as guest:
        yield guest


@pytest.fixture(scope="module")
def programs(guest):
    folder = build_programs(guest)
    compile_for_guest(folder / "wedge", HERE / "programs/wedge.c")
    return folder


class Host:
    """The whole-host mode, beside a file server that can be stopped."""

    def __init__(self, guest, programs):
        self.guest = guest
        self.programs = programs
        self.db = guest.database()
        self.box = guest.sh("mktemp -d").stdout.strip()
        self.served = f"{self.box}/served"
        guest.sh(f"mkdir {self.served}")
        self.server = self.spawn(f"bindfs -f {programs} {self.served}")
        self.started = []
        eventually(lambda: self.succeeds(f"test -e {self.served}/wedge"), "the file server")

    def spawn(self, command):
        return int(self.guest.sh(f"cd {self.box}; >>log 2>&1 {command} & echo $!").stdout)

    def succeeds(self, script):
        return self.guest.sh(script, check=False).returncode == 0

    def log(self):
        return self.guest.sh(f"cat {self.box}/log").stdout

    def start_obsd(self):
        """No guard helps a change that is under way, so the guest's commands go unprobed."""
        self.started.append(self.spawn(f"{OBSD} --db {self.db.path} --rules {PACK} --budget off "
                                       "--set 'watch.executables=[crashes, wedge]'"))
        eventually(lambda: "obsd: watching" in self.log(), "obsd to start")

    def status(self):
        [observer] = self.db.json("status")["observers"]
        return observer

    def wait_probed(self, pid):
        def states():
            return {probe["state"] for process in self.status()["processes"]
                    if process["pid"] == pid for probe in process["probes"]}

        eventually(lambda: states() == {"attached"}, f"probes on {pid}")

    def start_tenant(self, folder):
        tenant = Tenant(self.guest, f"{folder}/crashes")
        self.started.append(tenant.pid)
        return tenant

    def start_wedge(self):
        self.guest.sh(f"cd {self.box}; mkfifo cue")
        pid = self.spawn(f"{self.programs}/wedge {self.served}/libplugin.so <>cue")
        self.started.append(pid)
        eventually(lambda: "ready" in self.log(), "the process to start")
        return pid

    def jam(self, pid):
        """Makes it a process on which `ps` hangs."""
        self.guest.sh(f"kill -STOP {self.server}; echo >{self.box}/cue")
        eventually(lambda: not self.succeeds(f"timeout -s KILL 2 cat /proc/{pid}/cmdline"),
                   "its memory map to be locked")

    def thaw(self):
        self.guest.sh(f"kill -CONT {self.server}")

    def close(self):
        self.thaw()
        for pid in [*self.started, self.server]:
            self.succeeds(f"kill -KILL {pid}")
            eventually(lambda: not self.succeeds(f"test -e /proc/{pid}/exe"), f"{pid} to end")


@pytest.fixture
def host(guest, programs):
    host = Host(guest, programs)
    yield host
    host.close()


def gaps(incident):
    return {gap["kind"] for gap in incident["gaps"]}


def test_a_locked_memory_map_postpones_probes_and_stops_nothing_else(host):
    host.start_obsd()
    probed = host.start_tenant(host.programs)
    probed.wait_attached(host.db)
    stuck = host.start_wedge()
    host.wait_probed(stuck)
    host.jam(stuck)

    # One process's probes are to be detached, and another's attached. Each command here forks.
    probed.step("l")
    probed.step("f")
    assert_blames(probed.crash(host.db), "retire")
    waiting = host.start_tenant(host.programs)

    blocker = eventually(lambda: host.status()["blocked_by"], "status to name the process")
    assert (blocker["pid"], blocker["comm"]) == (stuck, "wedge")
    assert f"wedge[{stuck}]" in host.db.obsctl("status").stdout
    assert f"wedge[{stuck}]" in host.log()

    snapshot = json.loads(host.db.obsctl("snapshot", "--pid", stuck, "--json").stdout)
    assert snapshot["pid"] == stuck and "capture" in gaps(snapshot)

    host.thaw()
    waiting.wait_attached(host.db)
    eventually(lambda: host.status()["blocked_by"] is None, "status to clear")


def test_obsd_starts_beside_a_locked_memory_map_and_probes_it_later(host):
    stuck = host.start_wedge()
    host.jam(stuck)
    host.start_obsd()
    assert host.start_tenant(host.programs).crash(host.db)["signal"] == "SIGSEGV"

    host.thaw()
    host.wait_probed(stuck)


def test_run_lets_its_command_go_on_unprobed(host):
    stuck = host.start_wedge()
    host.jam(stuck)
    result = host.db.run(host.programs / "crashes", "use-after-destroy", rules=[PACK])
    [incident] = host.db.incidents()
    assert result.returncode == 139 and f"wedge[{stuck}]" in result.stderr
    assert incident["verdict"]["kind"] == "unknown" and "late-attach" in gaps(incident)


def test_obsd_starts_beside_a_program_whose_file_server_is_silent(host):
    tenant = host.start_tenant(host.served)
    host.guest.sh(f"kill -STOP {host.server}")
    host.start_obsd()
    host.thaw()
    tenant.wait_attached(host.db)
    tenant.step("l")
    tenant.step("f")
    assert_blames(tenant.crash(host.db), "retire")
