"""The service: what it finds, what it says about itself, and reloading."""

import json
import shutil
import signal
import socket
import subprocess

from harness import Daemon, events, functions, obsctl, wait_for


def reload(daemon, expected):
    seen = daemon.log.read_text().count(expected)
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.log.read_text().count(expected) > seen, expected)


def gaps(incident, kind):
    return {gap["symbol"] for gap in incident["gaps"] if gap["kind"] == kind}


def test_a_process_that_was_already_running(db, cgroup, start_daemon, widgets):
    puppet = widgets.start(cgroup.spawn)
    puppet.do(widgets.load, "create")
    start_daemon("--rules", widgets.pack).wait_attached(puppet.pid, "widget_free")
    puppet.do("free")
    puppet.die_of("use")
    [incident] = db.wait_incidents(1)
    suspect = incident["suspects"][0]
    assert incident["verdict"]["kind"] == "use-after-destroy"
    assert events(suspect, "create") == []
    assert functions(events(suspect, "destroy")[0]["stack"])[0] == "free_it"
    assert "widget_new" in gaps(incident, "late-attach")


def test_a_process_that_starts_and_loads_a_library_later(db, cgroup, start_daemon, widgets):
    puppet = widgets.start_watched(cgroup, start_daemon("--rules", widgets.pack))
    puppet.do("create", "free")
    puppet.die_of("use")
    db.wait_incidents(1)
    result = db.obsctl("query", "--pid", puppet.pid)
    assert result.returncode == 0
    assert "create_it" in result.stdout and "free_it" in result.stdout


def test_a_process_that_moves_in_and_out(db, cgroup, start_daemon, widgets):
    daemon = start_daemon("--rules", widgets.pack)
    puppet = widgets.start(lambda *command, **options: subprocess.Popen(command, **options))
    puppet.do(widgets.load)
    (cgroup.path / "cgroup.procs").write_text(str(puppet.pid))
    daemon.wait_attached(puppet.pid, "widget_use")
    (cgroup.path.parent / "cgroup.procs").write_text(str(puppet.pid))
    wait_for(lambda: not daemon.status()["processes"], "it to be let go")
    assert puppet.finish() == 0


def test_a_crash_within_a_millisecond_and_with_no_pack(db, cgroup, start_daemon, widgets):
    start_daemon()
    cgroup.spawn(widgets.program, "null").wait()
    [incident] = db.wait_incidents(1)
    assert incident["verdict"]["kind"] == "null-dereference"
    assert functions(incident["backtrace"])[0] == "null_it"
    assert incident["command_line"] == [str(widgets.program), "null"]


def test_what_is_learned_serves_after_a_restart(db, cgroup, start_daemon, widgets):
    first = start_daemon("--rules", widgets.pack)
    teacher = widgets.start_watched(cgroup, first)
    teacher.do("create", "poke")
    first.wait_attached(teacher.pid, "poke")
    teacher.do("free")
    teacher.die_of("poke")
    assert "poke" in gaps(db.wait_incidents(1)[0], "late-attach")
    first.stop()

    second = start_daemon("--rules", widgets.pack)
    second.wait_attached(widgets.start_watched(cgroup, second).pid, "poke")


def test_a_reload_adds_probes_and_keeps_histories(db, cgroup, start_daemon, widgets, tmp_path):
    pack = tmp_path / "widget.yaml"
    whole = widgets.pack.read_text()
    pack.write_text(whole.replace("[widget_use, poke]", "[poke]"))
    daemon = start_daemon("--rules", pack)
    puppet = widgets.start_watched(cgroup, daemon)
    puppet.do("create")
    assert "widget_use" not in daemon.probes(puppet.pid)

    pack.write_text(whole)
    reload(daemon, "reloaded")
    daemon.wait_attached(puppet.pid, "widget_use")
    puppet.do("use=3", "free")
    puppet.die_of("use")
    history = db.wait_incidents(1)[0]["suspects"][0]["events"]
    assert [(event["event"], event["count"]) for event in history] == [
        ("create", 1), ("use", 3), ("destroy", 1), ("use", 1)]


def test_a_bad_config_leaves_the_old_one(db, cgroup, start_daemon, widgets, tmp_path):
    config = tmp_path / "obsd.yaml"
    config.write_text(f"rules: [{widgets.pack}]\n")
    daemon = start_daemon("--config", config)
    puppet = widgets.start_watched(cgroup, daemon)
    config.write_text("rules: []\nhistory: {evnts: 3}\n")
    reload(daemon, "the old configuration stays")
    assert f"{config}:2:" in daemon.log.read_text()
    assert daemon.probes(puppet.pid)["widget_use"]["state"] == "attached"

    config.write_text(f"rules: [{widgets.pack}]\ndisable: ['widget:widget_use']\n")
    reload(daemon, "reloaded")
    daemon.wait_attached(puppet.pid, "widget_free")
    assert "widget_use" not in daemon.probes(puppet.pid)


def test_the_config_selects_executables(db, cgroup, start_daemon, widgets, tmp_path):
    chosen = shutil.copy(widgets.program, tmp_path / "chosen")
    start_daemon("--set", "watch.executables=chos*")
    cgroup.spawn(widgets.program, "null").wait()
    cgroup.spawn(chosen, "null").wait()
    assert [incident["comm"] for incident in db.wait_incidents(1)] == ["chosen"]


def test_the_config_selects_units(db, cgroup, start_daemon, widgets):
    start_daemon("--set", "watch.units=model")
    for name in ("other.service", "model.service"):
        unit = type(cgroup)(f"{cgroup.path.name}/{name}")
        unit.spawn(widgets.program, "null").wait()
        unit.close()
    assert [incident["unit"] for incident in db.wait_incidents(1)] == ["model.service"]


def test_status_shows_hits_and_says_when_nothing_is_attached(db, cgroup, start_daemon, widgets):
    assert db.obsctl("status").returncode == 1
    daemon = start_daemon("--rules", widgets.pack)
    assert "NOTHING IS ATTACHED" in db.obsctl("status").stdout
    widgets.start_watched(cgroup, daemon).do("create", "use=1234")
    text = db.obsctl("status").stdout
    assert "NOTHING" not in text
    assert next(line.split() for line in text.splitlines()
                if "widget_use " in line)[1:3] == ["attached", "1234"]


def test_silent_clients_do_not_lock_an_operator_out(db, start_daemon, monkeypatch):
    daemon = start_daemon()
    monkeypatch.chdir(f"{db.path}.run")
    clients = [socket.socket(socket.AF_UNIX) for _ in range(100)]
    for client in clients:
        client.connect(f"{daemon.process.pid}.sock")
    clients[-1].send(b"x" * 1000)
    assert daemon.status()["pid"] == daemon.process.pid


def test_a_snapshot_of_a_stuck_process(db, cgroup, start_daemon, widgets, tmp_path):
    pack = tmp_path / "widget.yaml"
    pack.write_text(widgets.pack.read_text() + "  - {symbol: widget_open, event: phase}\n")
    puppet = widgets.start_watched(cgroup, start_daemon("--rules", pack))
    puppet.do("create", "epoll", "stick")
    report = json.loads(db.obsctl("snapshot", "--pid", puppet.pid, "--json").stdout)
    [stuck] = [thread for thread in report["threads"] if thread["open_calls"]]
    assert report["outcome"] == "snapshot" and report["live_objects"][0]["live"] == 1
    assert stuck["open_calls"][0]["symbol"] == "widget_open"
    assert "block_in_callback" in functions(stuck["backtrace"])
    assert db.incidents()[0]["id"] == report["id"]
    # A stop would have ended the thread's epoll_wait, and with it the program.
    assert puppet.finish() == 0
    assert db.obsctl("snapshot", "--pid", puppet.pid).returncode == 1


def test_a_hang_is_updated_by_the_later_death(db, cgroup, start_daemon, widgets):
    daemon = start_daemon("--rules", widgets.pack, "--hang-timeout", "100ms")
    puppet = widgets.start_watched(cgroup, daemon)
    puppet.do("hang-on-fault", "create", "free")
    puppet.send("use")
    [hung] = db.wait_incidents(1)
    assert (hung["outcome"], hung["verdict"]["kind"]) == ("hung", "use-after-destroy")
    puppet.process.kill()
    wait_for(lambda: db.incidents()[0]["outcome"] == "killed", "the update")
    [killed] = db.incidents()
    assert (killed["id"], killed["signal"], killed["seen"]["count"]) == (hung["id"], "SIGSEGV", 1)


def test_it_tells_systemd_that_it_is_ready_and_alive(db, cgroup, tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + manager.getsockname()[1:].decode())
        monkeypatch.setenv("WATCHDOG_USEC", "200000")
        daemon = Daemon(db, cgroup)
        messages = [manager.recv(100) for _ in range(4)]
        daemon.stop()
    assert messages.count(b"READY=1") == 1 and messages.count(b"WATCHDOG=1") == 3


def test_doctor_proves_the_path(db):
    result = obsctl("doctor", "--db", db.path)
    assert result.returncode == 0, result.stdout
    assert "traced to the function that destroyed the object" in result.stdout
