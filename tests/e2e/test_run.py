"""obsctl run stands in for its command, and probes its descendants before they run."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import OBSCTL, events, functions, wait_for


def run_in(cgroup, db, widgets, **options):
    return widgets.start(cgroup.spawn, OBSCTL, "run", "--db", db.path, "--rules", widgets.pack,
                         "--", **options)


def observer_pid(db):
    return db.json("status")["observers"][0]["pid"]


def test_stdio_and_status_pass_through(db):
    result = db.run("sh", "-c", "cat; echo complaint >&2; exit 7", input="words")
    assert (result.stdout, result.stderr, result.returncode) == ("words", "complaint\n", 7)


def test_the_command_inherits_nothing_of_ours(db):
    script = "ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)|NoNewPrivs|TracerPid' /proc/$$/status; env"
    plain = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)
    assert db.run("sh", "-c", script).stdout == plain.stdout


@pytest.mark.parametrize("command, status", [("/no/such/program", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run(db, command, status):
    result = db.run(command)
    assert result.returncode == status and f"cannot run {command}" in result.stderr


def test_the_report_is_printed_and_stored_before_it_returns(db, widgets):
    result = db.run(widgets.program, widgets.load, "create", "free", "use", rules=[widgets.pack])
    assert result.returncode == 128 + signal.SIGSEGV
    assert "USE AFTER DESTROY" in result.stderr and "free_it" in result.stderr
    assert len(db.incidents()) == 1 and db.violations() == []


def test_a_forked_child_is_probed_from_its_first_call(db, widgets):
    incident = widgets.crash(db, "create", "fork", "free", "use")
    [create] = events(incident["suspects"][0], "create")
    [destroy] = events(incident["suspects"][0], "destroy")
    assert "inherited" in create["flags"] and destroy["tid"] == incident["pid"]
    assert incident["gaps"] == []


def test_a_grandchild_is_probed_after_exec(db, widgets):
    script = f"/bin/true; sh -c '{widgets.program} {widgets.load} create free use; true'; true"
    incident = db.crash("sh", "-c", script, rules=[widgets.pack])
    assert functions(events(incident["suspects"][0], "create")[0]["stack"])[0] == "create_it"


def test_a_signal_to_obsctl_reaches_the_command(db, cgroup, widgets):
    puppet = run_in(cgroup, db, widgets)
    puppet.do("recover=0")
    puppet.process.terminate()
    assert puppet.process.wait() == 128 + signal.SIGTERM


def test_the_command_is_released_if_obsd_dies_while_holding_it(db, cgroup, widgets):
    puppet = run_in(cgroup, db, widgets, stderr=subprocess.PIPE)
    pid = puppet.do("recover=0")
    daemon = observer_pid(db)
    os.kill(daemon, signal.SIGSTOP)
    puppet.send(widgets.load)
    wait_for(lambda: "State:\tT" in Path(f"/proc/{pid}/status").read_text(), "the hold")
    os.kill(daemon, signal.SIGKILL)
    assert puppet.process.stdout.readline()
    puppet.do("create", "use=10", "free")
    assert puppet.finish() == 0
    assert "goes on unwatched" in puppet.process.stderr.read()


def test_obsd_leaves_if_obsctl_is_killed(db, cgroup, widgets):
    puppet = run_in(cgroup, db, widgets)
    puppet.do(widgets.load)
    puppet.process.kill()
    wait_for(lambda: not db.json("status")["observers"], "obsd to leave")
    puppet.do("create", "use=10", "free")


def test_observers_run_side_by_side(db, cgroup, widgets):
    other = type(db)(db.path.with_name("other.db"))
    puppets = [run_in(cgroup, one, widgets, stderr=subprocess.DEVNULL) for one in (db, other, db)]
    pids = [puppet.do(widgets.load, "create", "free") for puppet in puppets]
    for puppet in puppets:
        puppet.die_of("use")
    assert sorted(incident["pid"] for incident in db.incidents()) == sorted(pids[::2])
    assert [incident["pid"] for incident in other.incidents()] == [pids[1]]


def test_it_works_from_inside_a_pid_namespace(db, widgets):
    subprocess.run(["unshare", "--pid", "--fork", "--mount-proc", OBSCTL, "run", "--db", db.path,
                    "--rules", widgets.pack, widgets.program, widgets.load, "create", "free",
                    "use"], capture_output=True, check=False)
    [incident] = db.incidents()
    assert incident["verdict"]["kind"] == "use-after-destroy"
    assert incident["pid"] == incident["tid"] == 2
