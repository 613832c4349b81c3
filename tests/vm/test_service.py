"""The Debian package's life under real systemd, watching the whole guest.

The tests share one guest and run in order, from installation to purge.
"""

import json
import subprocess

import pytest
from harness import functions
from vm.guest import HERE, Guest, GuestDatabase
from vm.workload import PACK, Tenant, assert_blames, build_programs, eventually

CONTAINER_ID = "c0ffee" + "0123456789" * 5 + "abcdef01"
# By executable too: unshare, in the same cgroup, repeats the signal that killed its child.
IN_CONTAINER = ["--container", CONTAINER_ID, "--exe", "crashes"]
POD_UID = "7c1d5a3e-52b0-4f6a-9d0c-2e8b1f4a6c93"
MESSAGE_ID = "3b7bb3f2057044abbb980b33c90ee1de"
CONFIG = "/etc/obsd/obsd.yaml"
STRANGER = ["setpriv", "--reuid=4321", "--regid=4321", "--clear-groups"]
MEMBER = [*STRANGER[:-1], "--groups=obsd"]


class Service:
    def __init__(self, guest):
        self.guest = guest
        self.db = GuestDatabase(guest, "/var/lib/obsd/obsd.db", "obsctl")

    def show(self, name):
        return self.guest.run("systemctl", "show", "--value", "-p", name, "obsd").stdout.strip()

    def log(self):
        return self.guest.run("journalctl", "-o", "cat", "-u", "obsd").stdout

    def journal(self, incident):
        found = self.guest.run("journalctl", "-o", "json", "--all", f"MESSAGE_ID={MESSAGE_ID}",
                               f"OBSD_PID={incident['pid']}")
        return [json.loads(line) for line in found.stdout.splitlines()]

    def reload(self):
        before = self.log().count("obsd: reloaded")
        self.guest.run("systemctl", "reload", "obsd")
        eventually(lambda: self.log().count("obsd: reloaded") > before, "the reload")

    def assert_running(self):
        assert (self.show("ActiveState"), self.show("NRestarts")) == ("active", "0"), self.log()


@pytest.fixture(scope="module")
def guest():
    with Guest("6.1", systemd=True) as guest:
        # dpkg would take a minute to read the file lists of everything that the host has.
        guest.sh("""
            cp /var/lib/dpkg/status /tmp/status
            mount -t tmpfs dpkg /var/lib/dpkg
            cd /var/lib/dpkg
            mkdir info updates triggers
            mv /tmp/status .
            echo 1 >info/format
            dpkg-query -W -f 'info/${binary:Package}.list\\n' | xargs touch""")
        yield guest


@pytest.fixture(scope="module")
def programs(guest):
    return build_programs(guest)


@pytest.fixture(scope="module")
def service(guest, package):
    # The drop-in that the manual gives for a textfile, and time for an emulated verifier.
    guest.sh("""
        mkdir -p /var/lib/textfiles /etc/systemd/system/obsd.service.d
        printf '%s\\n' '[Service]' ReadWritePaths=/var/lib/textfiles TimeoutStartSec=300 \\
            >/etc/systemd/system/obsd.service.d/test.conf""")
    guest.run("dpkg", "-i", package)
    return Service(guest)


@pytest.fixture(scope="module")
def image(guest, programs):
    """A container image whose program and library only their owner may read."""
    guest.sh(f"""
        mkdir -p /tmp/image/app
        cd /tmp/image
        cp {programs}/crashes {programs}/libmodel.so app/
        cp /guest/busybox /usr/bin/setpriv .
        cp --parents $(ldd setpriv | grep -o '/[^ ]*') .
        chown -R 1234:1234 app
        chmod -R go= app""")
    return "/tmp/image"


def test_installing_starts_a_confined_service_with_no_open_port(guest, service):
    service.assert_running()
    assert service.show("UnitFileState") == "enabled"
    status = guest.run("cat", f"/proc/{service.show('MainPID')}/status").stdout
    assert "NoNewPrivs:\t1" in status and "Seccomp:\t2" in status
    assert guest.run("ss", "-Hltun").stdout == ""


def test_the_draining_thread_is_favoured_and_its_children_are_not(guest, service):
    pid = service.show("MainPID")
    niceness = guest.run("cut", "-d", " ", "-f", "19", f"/proc/{pid}/stat").stdout
    assert int(niceness) == -10
    assert "SCHED_RESET_ON_FORK" in guest.run("chrt", "-p", pid).stdout


def test_a_crash_needs_no_pack(guest, service, programs):
    guest.run("systemd-run", "--unit=packless", programs / "crashes", "null-dereference")
    [incident] = eventually(lambda: service.db.incidents("--unit", "packless.service"), "a report")
    assert incident["verdict"]["kind"] == "null-dereference"
    assert functions(incident["backtrace"])[:2] == ["null_dereference", "main"]


def test_a_container_is_explained_across_reloads(guest, service, image):
    pod = f"kubepods-pod{POD_UID.replace('-', '_')}.slice"
    tenant = Tenant(guest, f"systemd-run -q --scope --slice={pod} "
                           f"--unit=cri-containerd-{CONTAINER_ID} "
                           f"{HERE}/programs/container {image} /app/crashes")
    guest.sh(f"""
        cp {PACK} /etc/obsd/rules.d/
        echo 'budget: {{share: off}}' >>{CONFIG}
        echo 'export:' >>{CONFIG}
        echo '  sinks: [{{type: journal}}]' >>{CONFIG}""")
    service.reload()
    tenant.wait_attached(service.db)
    tenant.step("l")
    tenant.step("f")

    guest.sh(f"cp {CONFIG} /tmp/good.yaml; echo 'nonsense: 1' >>{CONFIG}")
    assert guest.run("systemctl", "reload", "obsd", check=False).returncode != 0
    eventually(lambda: "nonsense" in service.log(), "the cause in the journal")
    guest.sh(f"cat /tmp/good.yaml >{CONFIG}")
    service.reload()

    incident = tenant.crash(service.db)
    assert_blames(incident, "retire")
    assert (incident["ns_pid"], incident["uid"], incident["exe"]) == (1, 1234, "/app/crashes")
    assert (incident["container"], incident["pod_uid"]) == (CONTAINER_ID, POD_UID)
    assert incident["boot_id"] == guest.sh("cat /proc/sys/kernel/random/boot_id").stdout.strip()
    assert incident["backtrace"][0]["file"].endswith("model.c")
    service.assert_running()


def test_the_journal_has_the_incident(guest, service):
    [incident] = service.db.incidents(*IN_CONTAINER)
    [entry] = eventually(lambda: service.journal(incident), "the journal entry")
    assert (entry["PRIORITY"], entry["SYSLOG_IDENTIFIER"]) == ("2", "obsd")
    assert entry["_SYSTEMD_UNIT"] == "obsd.service"
    for key in ("id", "uuid", "signature", "signal"):
        assert entry[f"OBSD_{key.upper()}"] == str(incident[key])
    assert entry["OBSD_VERDICT"] == "use-after-destroy"
    assert entry["MESSAGE"].endswith(incident["verdict"]["summary"])
    assert entry["OBSD_BACKTRACE"].startswith(incident["backtrace"][0]["function"])
    assert entry["MESSAGE"] in guest.run("journalctl", "-u", incident["unit"]).stdout


def test_metrics_leave_the_confined_service(guest, service):
    guest.sh(f"""
        echo '  metrics_listen: 9464' >>{CONFIG}
        echo '  metrics_textfile: /var/lib/textfiles/obsd.prom' >>{CONFIG}
        cp {CONFIG} /tmp/good.yaml""")
    service.reload()
    scraped = guest.run("/guest/busybox", "wget", "-qO-", "http://127.0.0.1:9464/metrics").stdout
    assert 'verdict="use-after-destroy"' in scraped
    eventually(lambda: 'verdict="use-after-destroy"' in guest.run(
        *STRANGER, "cat", "/var/lib/textfiles/obsd.prom", check=False).stdout, "the textfile")


def test_the_group_reads_reports_and_only_root_reads_memory(guest, service):
    report = guest.run(*MEMBER, "obsctl", "query", *IN_CONTAINER).stdout
    assert "USE AFTER DESTROY" in report and "retire" in report
    guest.run(*MEMBER, "obsctl", "status")

    refused = guest.run(*STRANGER, "obsctl", "list", check=False)
    assert refused.returncode == 2 and "group" in refused.stderr

    snapshots = guest.run("find", f"{service.db.path}.snapshots", "-type", "f").stdout.split()
    assert snapshots
    for path in snapshots:
        assert guest.run(*MEMBER, "test", "-r", path, check=False).returncode == 1
    assert guest.run(*MEMBER, "find", "/var/lib/obsd", "-type", "f", "-writable",
                     check=False).stdout == ""


def test_doctor_passes(guest, service):
    guest.run("obsctl", "doctor")


def test_the_daemon_feeds_the_watchdog(service):
    well_after_start_us = int(service.show("ActiveEnterTimestampMonotonic")) + 10_000_000
    eventually(lambda: int(service.show("WatchdogTimestampMonotonic")) > well_after_start_us,
               "a keep-alive")
    service.assert_running()


def test_reports_can_be_read_while_stopped_and_outlast_a_restart(guest, service):
    before = {incident["uuid"] for incident in service.db.incidents()}
    guest.run("systemctl", "stop", "obsd")
    assert service.show("Result") == "success", service.log()
    assert json.loads(guest.run(*MEMBER, "obsctl", "list", "--json").stdout)
    guest.run("systemctl", "start", "obsd")
    assert {incident["uuid"] for incident in service.db.incidents()} >= before


def test_an_upgrade_restarts_it_and_keeps_settings_and_reports(guest, service, package, programs):
    folder = guest.folder()
    for command in (["dpkg-deb", "-R", package, "tree"],
                    ["sed", "-i", "/^Version:/s/$/+next/", "tree/DEBIAN/control"],
                    ["dpkg-deb", "--root-owner-group", "-Znone", "-b", "tree", "next.deb"]):
        subprocess.run(command, cwd=folder, check=True)
    old_pid = service.show("MainPID")
    guest.run("dpkg", "-i", folder / "next.deb")
    service.assert_running()
    assert service.show("MainPID") != old_pid
    guest.run("cmp", CONFIG, "/tmp/good.yaml")
    [old] = service.db.incidents(*IN_CONTAINER)

    tenant = Tenant(guest, programs / "crashes")
    tenant.wait_attached(service.db)
    tenant.step("l")
    tenant.step("f")
    new = tenant.crash(service.db)
    assert_blames(new, "retire")
    eventually(lambda: service.journal(new), "the journal entry")
    assert len(service.journal(old)) == 1


def test_removal_keeps_reports_and_purging_leaves_nothing(guest, service):
    guest.sh("rm /etc/obsd/rules.d/model.yaml; dpkg -r obsd")
    assert service.show("ActiveState") == "inactive"
    guest.run("test", "-s", service.db.path)
    guest.run("dpkg", "-P", "obsd")
    assert guest.sh("ls -d /etc/obsd /var/lib/obsd /usr/share/obsd /usr/bin/obsd /usr/bin/obsctl "
                    "/etc/systemd/system/*/obsd.service", check=False).stdout == ""
