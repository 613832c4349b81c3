"""The cost budget, and what happens beyond the limits of the ring and of memory."""

import signal

from harness import events, wait_for


def state(daemon, puppet, function):
    return daemon.probes(puppet.pid)[function]["state"]


def gaps(incident, kind):
    return [gap for gap in incident["gaps"] if gap["kind"] == kind]


def patched_bytes(pid):
    """How many bytes of the library differ between the process and the file."""
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb") as memory:
        span, _, offset, _, _, path = next(line.split() for line in maps
                                           if "libwidget" in line and "r-x" in line)
        start, end = (int(word, 16) for word in span.split("-"))
        memory.seek(start)
        with open(path, "rb") as file:
            file.seek(int(offset, 16))
            return sum(a != b for a, b in zip(memory.read(end - start), file.read()))


def test_a_hot_use_is_detached_alone_and_tried_again(db, cgroup, start_daemon, widgets):
    daemon = start_daemon("--rules", widgets.pack)
    hot = widgets.start_watched(cgroup, daemon)
    calm = widgets.start_watched(cgroup, daemon)
    breakpoints = patched_bytes(hot.pid)
    hot.do("create", "spin")
    wait_for(lambda: state(daemon, hot, "widget_use") == "throttled", "throttling")
    wait_for(lambda: patched_bytes(hot.pid) < breakpoints, "the breakpoint to go")
    assert "retry in" in db.obsctl("status").stdout
    assert state(daemon, hot, "widget_free") == state(daemon, calm, "widget_use") == "attached"
    wait_for(lambda: daemon.status()["throttles"] >= 2, "a second try")

    calm.do("create", "use=7", "free")
    calm.die_of("use")
    [incident] = db.wait_incidents(1)
    assert events(incident["suspects"][0], "use")[0]["count"] == 7
    assert gaps(incident, "throttled") == []

    hot.do("free")
    hot.die_of("use")
    incident = db.wait_incidents(2)[0]
    assert incident["verdict"]["kind"] == "use-after-destroy"
    assert len(events(incident["suspects"][0], "destroy")) == 1
    assert {gap["symbol"] for gap in gaps(incident, "throttled")} == {"widget_use"}


def test_throttled_creates_never_make_a_false_verdict(db, cgroup, start_daemon, widgets):
    daemon = start_daemon("--rules", widgets.pack, "--set", "budget.burst=10ms")
    puppet = widgets.start_watched(cgroup, daemon)
    wait_for(lambda: puppet.do("churn=2000") and state(daemon, puppet, "widget_new") == "throttled",
             "throttling")
    puppet.do("create", "use")
    puppet.die_of("null")
    [incident] = db.wait_incidents(1)
    assert incident["verdict"]["kind"] == "null-dereference"
    assert db.violations() == [] and incident["violations"] == []


def test_with_the_budget_off_every_use_is_counted(db, widgets):
    incident = widgets.crash(db, "create", "use=100000", "poll=30000", "free", "use",
                             flags=["--budget", "off"])
    assert events(incident["suspects"][0], "use")[0]["count"] == 100000
    assert incident["gaps"] == []


def test_a_full_event_ring_is_admitted_and_costs_no_crash(db, cgroup, start_daemon, widgets):
    daemon = start_daemon("--rules", widgets.pack, "--budget", "off", "--set", "ring_size=1M")
    puppet = widgets.start_watched(cgroup, daemon)
    daemon.process.send_signal(signal.SIGSTOP)
    puppet.do("create", "free", "many=1", "use=50000")
    puppet.die_of("null")
    daemon.process.send_signal(signal.SIGCONT)
    [incident] = db.wait_incidents(1)
    [gap] = gaps(incident, "lost")
    [uses] = [event for event in incident["latest_events"] if event["event"] == "use"]
    assert gap["symbol"] == "widget_use" and gap["count"] + uses["count"] == 50000
    assert daemon.status()["events_lost"] == gap["count"]


def test_memory_stays_within_its_cap(db, cgroup, start_daemon, widgets):
    daemon = start_daemon("--rules", widgets.pack, "--budget", "off", "--set", "history.memory=2M")
    puppet = widgets.start_watched(cgroup, daemon)
    for made in range(6400, 40000, 6400):
        puppet.do("hoard=6400")
        wait_for(lambda: daemon.status()["events"] >= made, "the events")
    puppet.do("create", "free")
    status = daemon.status()
    assert status["history_bytes"] <= 2 << 20 and status["objects_evicted"] > 0
    puppet.die_of("use")
    [incident] = db.wait_incidents(1)
    assert incident["verdict"]["kind"] == "use-after-destroy" and gaps(incident, "evicted")
