"""Crashes in other namespaces and roots. The containers are made with unshare and overlayfs."""

import os
import shutil
import signal
import sqlite3
import stat
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from harness import Cgroup, functions, require, wait_for
from tenants import LIBRARY, PACK, Tenant, assert_explained, build_image, build_library

# The image is the lower layer. The second shell's only child is the new namespace's pid 1.
CONTAINER = """
image=$1 && scratch=$2 && shift 2 && mount -t tmpfs none "$scratch" && cd "$scratch" &&
mkdir upper work root && mount -t overlay -o "lowerdir=$image,upperdir=upper,workdir=work" x root &&
mkdir root/opt/old && PATH=$PATH:/usr/sbin &&
exec unshare --pid sh -c '(cd root && pivot_root . opt/old && exec /app "$@"); true' sh "$@"
"""


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return build_image(tmp_path_factory.mktemp("image"))


@pytest.fixture
def contain(cgroup, image, tmp_path):
    require("overlay" in Path("/proc/filesystems").read_text(), "this kernel has no overlayfs")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    return lambda *arguments: Tenant(cgroup, "unshare", "--mount", "sh", "-c", CONTAINER, "sh",
                                     image, scratch, *arguments)


def test_containers_that_share_an_image_each_get_their_own_events_once(db, start_daemon, contain):
    early = contain()
    daemon = start_daemon("--rules", PACK)
    tenants = [one.wait_attached(daemon) for one in (early, contain(), contain())]
    for tenant in tenants:
        tenant.crash()
    for tenant in tenants:
        incident = tenant.incident(db)
        assert_explained(incident)
        assert (incident["pid"], incident["ns_pid"], incident["exe"]) == (tenant.pid, 1, "/app")
        assert incident["backtrace"][0]["module"] == f"/{LIBRARY}"
    assert len(db.incidents("--pid", 1)) == 3
    assert len({one["signature"] for one in db.incidents()}) == 1


def test_pid_1_that_aborts_is_an_abort(db, start_daemon, contain):
    """The kernel drops its SIGABRT, and the C library goes on to a bad instruction."""
    start_daemon()
    incident = contain("abort").crash().incident(db)
    assert (incident["signal"], incident["verdict"]["kind"]) == ("SIGABRT", "abort")


def test_a_container_that_is_gone_before_its_crash_is_read(db, start_daemon, contain):
    daemon = start_daemon("--rules", PACK)
    tenant = contain().wait_attached(daemon)
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        tenant.crash()
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert_explained(tenant.incident(db))


def test_a_container_is_let_go_of_afterwards(db, start_daemon, contain):
    daemon = start_daemon("--rules", PACK)
    contain().wait_attached(daemon).crash().incident(db)
    descriptors = Path(f"/proc/{daemon.process.pid}/fd")
    wait_for(lambda: not [one for one in descriptors.iterdir()
                          if os.path.realpath(one).endswith(("libtenant.so", "/app"))],
             "obsd to close the container's files")


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_library_that_changed_while_mapped(db, cgroup, start_daemon, image, tmp_path, fate):
    root = shutil.copytree(image, tmp_path / "root")
    before = Tenant(cgroup, "chroot", root, "/app")
    (root / LIBRARY).unlink()
    if fate == "replaced":
        build_library(root / LIBRARY, '-DPADDING="77"')
    daemon = start_daemon("--rules", PACK)
    assert_explained(before.wait_attached(daemon).crash().incident(db))
    if fate == "replaced":
        after = Tenant(cgroup, "chroot", root, "/app")
        assert_explained(after.wait_attached(daemon).crash().incident(db))


def test_an_incident_says_where_it_ran_and_keeps_no_other_variable(db, cgroup, start_daemon, image,
                                                                   tmp_path):
    pod, container = "0b6c1f52-7d0e-4a53-9d55-3f1c2a9e8b47", "5d1f0c6e" * 8
    pod_group = f"{cgroup.path.name}/kubepods-burstable-pod{pod.replace('-', '_')}.slice"
    unit = f"cri-containerd-{container}.scope"
    root = shutil.copytree(image, tmp_path / "root")
    devices = ["/dev/nvidia0", "/dev/infiniband/uverbs0"]
    (root / "dev/infiniband").mkdir(parents=True)
    for minor, path in enumerate([*devices, "/dev/unrelated"]):  # stand-ins, with no driver
        os.mknod(root / path[1:], stat.S_IFCHR, os.makedev(60, minor))
    environment = {"MODULES": "m" * 40000, "API_KEY": "hunter2", "SLURM_JOB_ID": "81234",
                   "RANK": "17", "PATH": os.environ["PATH"]}
    start_daemon()

    with ExitStack() as stack:
        stack.enter_context(closing(Cgroup(pod_group)))
        inner = stack.enter_context(closing(Cgroup(f"{pod_group}/{unit}")))
        tenant = Tenant(inner, "chroot", root, "/app", *devices, "/dev/unrelated", env=environment)
        incident = tenant.crash().incident(db)
    assert incident.items() >= {
        "boot_id": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        "unit": unit, "container": container, "pod_uid": pod, "slurm_job": "81234", "rank": "17",
        "devices": devices,
    }.items()
    assert db.incidents("--container", container[:12]) == [incident]
    with closing(sqlite3.connect(db.path)) as connection:
        assert "hunter2" not in "".join(connection.iterdump())
    [snapshot] = Path(f"{db.path}.snapshots").iterdir()
    assert b"hunter2" not in subprocess.check_output(["zcat"], input=snapshot.read_bytes())


def test_a_process_whose_main_thread_has_exited(db, cgroup, start_daemon, image):
    """/proc shows nothing under its pid, and the kernel puts no probe in for it."""
    tenant = Tenant(cgroup, "chroot", image, "/app", "leaderless")
    daemon = start_daemon("--rules", PACK)
    wait_for(lambda: daemon.probes(tenant.pid).get("widget_free", {}).get("state") == "failed",
             "obsd to admit that it cannot probe")
    incident = tenant.crash().incident(db)
    assert functions(incident["backtrace"])[:3] == ["count_use", "widget_use", "serve"]
    assert "widget_free" in [gap["symbol"] for gap in incident["gaps"]]
