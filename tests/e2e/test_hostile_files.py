"""Files that a tenant controls may cost its own reports their symbols, and nothing more."""

import os
import random
import re
import shutil
import signal
import stat
import subprocess
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness import functions, wait_for
from tenants import LIBRARY, PACK, Tenant, assert_explained, build_image, build_library

NOBODY = "65534"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return build_image(tmp_path_factory.mktemp("image"))


@pytest.fixture
def jail(image, tmp_path):
    return shutil.copytree(image, tmp_path / "jail")


@pytest.fixture
def start(cgroup, jail):
    return lambda: Tenant(cgroup, "chroot", jail, "/app")


def install(jail, content):
    """A new file, of which obsd knows nothing."""
    (jail / LIBRARY).unlink()
    (jail / LIBRARY).write_bytes(content)


def split_debug_file(jail, debug):
    """Strips the library. Returns where in the jail its build id says the debug file is."""
    subprocess.run(["objcopy", "--only-keep-debug", jail / LIBRARY, debug], check=True)
    subprocess.run(["strip", jail / LIBRARY], check=True)
    notes = subprocess.check_output(["readelf", "-n", jail / LIBRARY], text=True)
    first, rest = re.search(r"Build ID: (\w\w)(\w+)", notes).groups()
    place = jail / f"usr/lib/debug/.build-id/{first}/{rest}.debug"
    place.parent.mkdir(parents=True)
    return place


def workers(daemon):
    pids = []
    for children in Path(f"/proc/{daemon.process.pid}/task").glob("*/children"):
        with suppress(OSError):
            pids += map(int, children.read_text().split())
    return pids


@contextmanager
def workers_stopped_then_killed(daemon):
    """What is asked of them meanwhile is in their hands when they die."""
    handles = []
    for pid in workers(daemon):
        with suppress(ProcessLookupError):
            handles.append(os.pidfd_open(pid))
            signal.pidfd_send_signal(handles[-1], signal.SIGSTOP)
    yield
    for handle in handles:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(handle, signal.SIGKILL)
        os.close(handle)


def state_of(daemon, tenant, function):
    """Once obsd has made up its mind."""
    def settled():
        state = daemon.probes(tenant.pid).get(function, {}).get("state", "waiting")
        return state != "waiting" and state

    return wait_for(settled, f"a decision on {function}")


def test_workers_have_no_privileges_and_snapshots_are_roots(db, start_daemon, start):
    daemon = start_daemon("--rules", PACK)
    start().wait_attached(daemon).crash().incident(db)
    seen = [(Path(f"/proc/{pid}/status").read_text(), Path(f"/proc/{pid}/limits").read_text())
            for pid in workers(daemon)]
    assert seen
    for text, limits in seen:
        status = {line.split(":")[0]: line.split()[1:] for line in text.splitlines()}
        assert (status["Uid"], status["Gid"], status["Groups"]) == ([NOBODY] * 4, [NOBODY] * 4, [])
        assert int(status["CapEff"][0], 16) == int(status["CapPrm"][0], 16) == 0
        assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
        assert re.search(r"Max data size\s+\d+\s+\d+", limits)

    folder = Path(f"{db.path}.snapshots")
    wait_for(lambda: list(folder.glob("*.snapshot")), "the snapshot to be marked as stored")
    assert [(one.stat().st_uid, stat.S_IMODE(one.stat().st_mode))
            for one in (folder, *folder.iterdir())] == [(0, 0o700), (0, 0o600)]


def test_a_workers_death_costs_symbols_and_never_the_incident(db, start_daemon, start):
    daemon = start_daemon()
    start().crash().incident(db)

    def incident_without_symbols():
        tenant = start()
        with workers_stopped_then_killed(daemon):
            tenant.crash()
            wait_for(lambda: daemon.status()["snapshots_pending"] or
                     db.incidents("--pid", tenant.pid), "the snapshot")
            db.incidents()
        incident = tenant.incident(db)
        return not incident["coverage"]["symbols"] and incident

    incident = wait_for(incident_without_symbols, "a worker to die mid-report")
    assert (incident["signal"], incident["backtrace"][0]["module"]) == ("SIGSEGV", f"/{LIBRARY}")
    assert "died of signal 9, so its report has no symbols" in daemon.log.read_text()
    assert start().crash().incident(db)["backtrace"][0]["function"] == "count_use"


def test_a_file_that_a_worker_died_on_is_tried_again(db, start_daemon, start, jail):
    daemon = start_daemon("--rules", PACK)
    content = (jail / LIBRARY).read_bytes()
    start().wait_attached(daemon)

    def tenant_without_probes():
        install(jail, content)
        with workers_stopped_then_killed(daemon):
            tenant = start()
            wait_for(lambda: "widget_free" in daemon.probes(tenant.pid), "a plan to be asked for")
        return state_of(daemon, tenant, "widget_free") != "attached" and tenant

    unlucky = wait_for(tenant_without_probes, "a worker to die while planning")
    wait_for(lambda: state_of(daemon, start(), "widget_free") == "attached", "another try")
    assert_explained(unlucky.wait_attached(daemon).crash().incident(db))


def damaged_versions(path):
    """Each still loads and runs: the loader reads none of what is spoilt."""
    content = path.read_bytes()
    listing = subprocess.check_output(["readelf", "-SW", path], text=True)
    spans = {name: (int(offset, 16), int(size, 16)) for name, offset, size in
             re.findall(r"\] (\.\S+) +\S+ +\w+ (\w+) (\w+)", listing)}
    headers = int.from_bytes(content[40:48], "little")
    spans["section headers"] = (headers, len(content) - headers)
    spans["their place"], spans["their count"] = (40, 8), (58, 6)
    chance = random.Random(1)

    yield content[:spans[".comment"][0]]
    for name in (".eh_frame_hdr", ".eh_frame", ".symtab", ".strtab", ".shstrtab", ".debug_info",
                 ".debug_abbrev", ".debug_line", "section headers", "their place", "their count"):
        offset, size = spans[name]
        spoilt = bytearray(content)
        for _ in range(max(size // 8, 6)):
            spoilt[offset + chance.randrange(size)] = chance.choice([0, 0x7f, 0x80, 0xff])
        yield bytes(spoilt)


def test_a_damaged_library_still_gets_its_incident(db, start_daemon, start, jail, image):
    daemon = start_daemon("--rules", PACK)
    for content in damaged_versions(image / LIBRARY):
        install(jail, content)
        tenant = start()
        state_of(daemon, tenant, "widget_free")
        incident = tenant.crash().incident(db)
        assert tenant.process.returncode == -signal.SIGSEGV
        assert incident["backtrace"][0]["module"] == f"/{LIBRARY}"
        assert incident["fault_address"] == "0x0"

    tenant = start()
    state_of(daemon, tenant, "widget_free")
    os.truncate(jail / LIBRARY, 0)
    assert tenant.crash().incident(db)["signal"] == "SIGBUS"

    install(jail, (image / LIBRARY).read_bytes())
    assert_explained(start().wait_attached(daemon).crash().incident(db))


def test_debug_files_are_sought_only_inside_the_tenants_root(db, start_daemon, start, jail):
    outside = jail.parent / "outside.debug"
    place = split_debug_file(jail, outside)
    content = (jail / LIBRARY).read_bytes()
    daemon = start_daemon("--rules", PACK)

    def innermost(plant):
        place.unlink(missing_ok=True)
        install(jail, content)
        plant()
        names = functions(start().wait_attached(daemon).crash().incident(db)["backtrace"])
        assert names[1] == "widget_use"
        return names[0]

    def link_upwards():
        name = b"../../../outside.debug\0\0"
        section = jail.parent / "section"
        section.write_bytes(name + zlib.crc32(outside.read_bytes()).to_bytes(4, "little"))
        subprocess.run(["objcopy", f"--add-section=.gnu_debuglink={section}", jail / LIBRARY],
                       check=True)

    assert innermost(lambda: place.symlink_to(outside)) is None
    assert innermost(lambda: place.symlink_to(os.path.relpath(outside, place.parent))) is None
    assert innermost(link_upwards) is None
    assert innermost(lambda: place.symlink_to(place.name)) is None
    assert innermost(lambda: os.mkfifo(place)) is None
    assert innermost(lambda: os.mknod(place, stat.S_IFCHR, os.stat("/dev/zero").st_rdev)) is None
    assert innermost(lambda: shutil.copy(outside, place)) == "count_use"


def test_only_the_owners_debug_file_says_where_probes_go(start_daemon, start, jail, tmp_path):
    """Every process that maps the library would get those probes."""
    pack = tmp_path / "tenant.yaml"
    pack.write_text(PACK.read_text().replace("widget_use", "count_use"))
    place = split_debug_file(jail, tmp_path / "debug")
    shutil.copy(tmp_path / "debug", place)
    os.chown(place, int(NOBODY), -1)
    daemon = start_daemon("--rules", pack)
    tenant = start()
    assert state_of(daemon, tenant, "count_use") == "missing"

    os.chown(place, 0, -1)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_attached(tenant.pid, "count_use")


def test_a_rebuild_with_the_same_size_and_time_is_planned_anew(db, start_daemon, start, jail):
    library = jail / LIBRARY
    builds = [build_library(jail.parent / "build.so", f'-DPADDING="{padding}"').read_bytes()
              for padding in (0, 77)]
    daemon = start_daemon("--rules", PACK)
    descriptors = Path(f"/proc/{daemon.process.pid}/fd")
    for content in builds:
        wait_for(lambda: str(library) not in map(os.path.realpath, descriptors.iterdir()),
                 "obsd to close the library")
        library.write_bytes(content.ljust(1 << 17, b"\0"))
        os.utime(library, (0, 0))
        assert_explained(start().wait_attached(daemon).crash().incident(db))
