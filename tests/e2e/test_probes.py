"""What the probe program reads, and that a program does not notice it."""

import subprocess
from pathlib import Path

import pytest
from harness import compile_to, events, functions

PROGRAMS = Path(__file__).parent / "programs"


def story(incident):
    return [(event["event"], event["symbol"]) for event in incident["suspects"][0]["events"]]


@pytest.fixture(scope="module")
def detours(widgets):
    return compile_to(widgets.folder / "detours", PROGRAMS / "detours.cpp", widgets.library)


@pytest.mark.parametrize("way", ["exception", "longjmp", "coroutine"])
def test_a_call_may_be_left_without_returning(db, widgets, detours, way):
    unwatched = subprocess.run([detours, way], capture_output=True, text=True, check=False)
    watched = db.run(detours, way, rules=[widgets.pack])
    assert (watched.stdout, watched.returncode) == (unwatched.stdout, 128 - unwatched.returncode)
    assert watched.stdout == "100 1\n"
    [incident] = db.incidents()
    assert story(incident) == [("create", "widget_open"), ("use", "widget_use"),
                               ("destroy", "widget_free"), ("use", "widget_use")]
    assert incident["gaps"] == []


def test_the_history_has_counts_callers_and_whole_stacks(db, widgets):
    incident = widgets.crash(db, "create", "use=1000", "free-deep=5", "use")
    create, uses, destroy, last = incident["suspects"][0]["events"]
    assert incident["verdict"]["kind"] == "use-after-destroy"
    assert functions(create["stack"])[0] == "create_it"
    assert (uses["count"], functions(uses["stack"])) == (1000, ["use_it"])
    assert functions(destroy["stack"])[:7] == ["free_it"] + ["free_from_depth"] * 6
    assert "main" in functions(destroy["stack"])
    assert destroy["stack"][0]["file"].endswith("puppet.c")
    assert "open" in last["flags"]


def test_the_history_length_is_configurable(db, widgets):
    incident = widgets.crash(db, "create", *["use", "ninth", "poke", "list"] * 3, "free", "use",
                             flags=["--history", "4"])
    kinds = [kind for kind, _ in story(incident)]
    assert len(kinds) == 4 and kinds[0] == "create" and kinds[-2:] == ["destroy", "use"]


def test_a_result_is_read_after_a_jump_into_another_library(db, widgets):
    incident = widgets.crash(db, "allocate", "free", "use")
    [create] = events(incident["suspects"][0], "create")
    assert (create["symbol"], functions(create["stack"])[0]) == ("widget_allocate", "allocate_it")
    assert incident["gaps"] == []


def test_stack_arguments_and_every_operator(db, widgets):
    incident = widgets.crash(db, "create", "free", "ninth")
    assert incident["suspects"][0]["events"][-1]["fields"] == {
        "sum": "45", "negative": "-3", "masked": str(0xbc), "logic": "1"}


def test_arrays_and_lists(db, widgets):
    incident = widgets.crash(db, "many=64", "list", "free", "use")
    assert story(incident)[:2] == [("create", "widget_make_many"), ("use", "widget_use_all")]
    assert functions(incident["suspects"][0]["events"][0]["stack"])[0] == "make_many"
    assert incident["live_objects"][0]["live"] == 64


def test_a_function_with_no_symbol_is_probed_before_its_first_call(db, widgets):
    incident = widgets.crash(db, "create", "free", "poke")
    assert story(incident)[-1] == ("use", "poke")
    assert incident["verdict"]["basis"] == "observed" and incident["gaps"] == []


def test_a_reused_address_is_a_new_object(db, widgets):
    result = db.run(widgets.program, widgets.load, "churn=20", "create", "use", "free",
                    rules=[widgets.pack])
    assert result.returncode == 0
    assert db.incidents() == [] and db.violations() == []


def test_an_empty_poll_is_no_event(db, cgroup, start_daemon, widgets):
    daemon = start_daemon("--rules", widgets.pack, "--disable", "runtime")
    puppet = widgets.start_watched(cgroup, daemon)
    puppet.do("poll=500")
    assert daemon.probes(puppet.pid)["widget_poll"]["hits"] == 500
    assert daemon.status()["events"] == 0


def test_a_process_that_is_not_watched_has_no_breakpoints(db, cgroup, start_daemon, widgets):
    def code(pid):
        line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                    if "libwidget" in line and "r-x" in line)
        start, end = (int(word, 16) for word in line.split()[0].split("-"))
        with open(f"/proc/{pid}/mem", "rb") as memory:
            memory.seek(start)
            return memory.read(end - start)

    outsider = widgets.start(lambda *command, **options: subprocess.Popen(command, **options))
    outsider.do(widgets.load)
    clean = code(outsider.pid)
    insider = widgets.start_watched(cgroup, start_daemon("--rules", widgets.pack))
    assert code(insider.pid) != clean
    assert code(outsider.pid) == clean
    assert outsider.die_of("null") == -11
    insider.die_of("null")
    assert [incident["pid"] for incident in db.wait_incidents(1)] == [insider.pid]
