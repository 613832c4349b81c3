"""The core crash tests, on each kernel that the documentation calls tested."""

import pytest
from harness import OBSD, events, functions
from vm.guest import ARCH, Guest
from vm.workload import PACK, Tenant, assert_blames, build_programs, eventually

VERDICTS = {
    "abort": "abort",
    "double-destroy": "double-destroy",
    "forked-child": "use-after-destroy",
    "handler-raises": "use-after-destroy",
    "null-dereference": "null-dereference",
    "signal-sent": "signal-sent",
    "stack-overflow": "stack-overflow",
    "unloaded-code": "unloaded-code",
    "use-after-destroy": "use-after-destroy",
}
SURVIVORS = ["correct", "recovers"]


@pytest.fixture(scope="module", params=["6.1", "6.12"] if ARCH == "amd64" else ["6.1"])
def guest(request):
    with Guest(request.param) as guest:
        assert guest.run("uname", "-r").stdout.startswith(f"{request.param}.")
        yield guest


@pytest.fixture(scope="module")
def programs(guest):
    return build_programs(guest)


@pytest.fixture(scope="module")
def incidents(guest, programs):
    """Each program's incidents, by its last argument. One run has them all: starting is slow."""
    db = guest.database()
    script = "; ".join(["./server", *(f"./crashes {mode}" for mode in VERDICTS),
                        " && ".join(f"./crashes {mode}" for mode in SURVIVORS)])
    result = db.run("sh", "-c", script, rules=[PACK], flags=["--budget", "off"], cwd=programs)
    assert result.returncode == 0, result.stderr
    found = {}
    for incident in db.incidents() + db.violations():
        # A violation has no command line if its process was gone before that could be read.
        found.setdefault((incident["command_line"] or [None])[-1], []).append(incident)
    return found


def crash_of(incidents, name):
    [incident] = [one for one in incidents[name] if one["outcome"] != "violation"]
    return incident


@pytest.mark.parametrize("mode", VERDICTS)
def test_verdict(incidents, mode):
    incident = crash_of(incidents, mode)
    assert incident["verdict"]["kind"] == VERDICTS[mode]
    if VERDICTS[mode] == "use-after-destroy":
        assert_blames(incident, "retire")
    if mode != "stack-overflow":
        assert "main" in functions(incident["backtrace"])


@pytest.mark.parametrize("mode", SURVIVORS)
def test_a_program_that_survives_is_not_reported(incidents, mode):
    assert mode not in incidents
    crashed = {crash_of(incidents, name)["pid"] for name in [*VERDICTS, "./server"]}
    assert {nameless["pid"] for nameless in incidents.get(None, [])} <= crashed


def test_a_race_names_both_threads_and_keeps_the_others_stacks(incidents):
    incident = crash_of(incidents, "./server")
    assert_blames(incident, "reload_model")
    assert incident["thread_name"] == "worker"
    [create] = events(incident["suspects"][0], "create")
    [destroy] = events(incident["suspects"][0], "destroy")
    assert create["tid"] == incident["pid"]
    assert destroy["tid"] not in (incident["pid"], incident["tid"])
    [main] = [thread for thread in incident["threads"] if thread["tid"] == incident["pid"]]
    assert "main" in functions(main["backtrace"])


def test_the_first_fault_outlasts_a_handler(incidents):
    incident = crash_of(incidents, "handler-raises")
    assert incident["handler"]["ended"] == "raised"
    assert int(incident["fault_address"], 16) > 4096


def test_the_whole_host_mode_finds_a_running_process(guest, programs):
    db = guest.database()
    tenant = Tenant(guest, programs / "crashes")
    guest.sh(f"{OBSD} --db {db.path} --rules {PACK} --budget off >/tmp/obsd.log 2>&1 &"
             "echo $! >/tmp/obsd.pid")
    eventually(lambda: "obsd: watching" in guest.sh(
        "cat /tmp/obsd.log; kill -0 $(cat /tmp/obsd.pid)").stdout, "obsd to start")
    tenant.wait_attached(db)
    tenant.step("l")
    tenant.step("f")
    assert_blames(tenant.crash(db), "retire")
