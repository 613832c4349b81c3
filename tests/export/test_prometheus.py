"""The metrics, alert rules and dashboard, against Debian's Prometheus and Grafana's types."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import urllib.error
import urllib.parse
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import PATIENCE, ROOT, require, wait_for
from receivers import dependency, fetch, free_port

HERE = Path(__file__).parent
ALERTS = ROOT / "packaging/monitoring/alerts.yaml"
DASHBOARD = ROOT / "packaging/monitoring/dashboard.json"
VARIABLES = {"instance": ".*", "program": ".*", "__range": "1h", "__range_s": "3600",
             "__interval": "1m", "__interval_ms": "60000", "__rate_interval": "1m"}


@pytest.fixture(autouse=True)
def tools():
    require(shutil.which("promtool"), "Prometheus is missing: run make test-export")


@pytest.fixture
def prometheus(host, tmp_path):
    """Starts a Prometheus that scrapes the host, and returns a function to ask it questions."""
    address = f"127.0.0.1:{free_port()}"
    (tmp_path / "prometheus.yaml").write_text(json.dumps({
        "global": {"scrape_interval": "200ms", "evaluation_interval": "200ms"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "obsd", "static_configs": [{"targets": [host.address]}]}],
    }))

    def query(expression):
        form = urllib.parse.urlencode({"query": expression}).encode()
        try:
            return json.loads(fetch(f"http://{address}/api/v1/query", form)[1])["data"]["result"]
        except OSError as error:
            assert getattr(error, "code", 503) == 503, f"{expression}: {error.read()}"
            return []  # it is still starting

    with subprocess.Popen(["prometheus", f"--config.file={tmp_path}/prometheus.yaml",
                           f"--storage.tsdb.path={tmp_path}/tsdb",
                           f"--web.listen-address={address}"]) as process:
        yield query
        process.kill()


def listening_addresses(pid):
    links = [os.path.realpath(path) for path in Path(f"/proc/{pid}/fd").iterdir()]
    rows = [line.split() for table in ("tcp", "tcp6")
            for line in Path(f"/proc/{pid}/net/{table}").read_text().splitlines()[1:]]
    return [row[1].split(":")[0] for row in rows
            if row[3] == "0A" and any(link.endswith(f"socket:[{row[9]}]") for link in links)]


def test_the_alert_rules():
    subprocess.run(["promtool", "check", "rules", ALERTS], check=True)
    subprocess.run(["promtool", "test", "rules", HERE / "alerts_test.yaml"], check=True)
    tested = re.findall(r"- alertname: (\w+)", (HERE / "alerts_test.yaml").read_text())
    assert set(tested) == set(re.findall(r"alert: (\w+)", ALERTS.read_text()))


def test_the_dashboard_fits_grafanas_types(tmp_path):
    def faults(path):
        return subprocess.check_output(
            [dependency("export-node/node"), HERE / "node/check_dashboard.cjs",
             dependency("export-node/node_modules"), path, tmp_path / "dashboard.ts"], text=True)

    assert faults(DASHBOARD) == ""
    broken = tmp_path / "broken.json"
    broken.write_text(DASHBOARD.read_text().replace('"bars"', '"barz"').replace("| line_", "| ("))
    found = faults(broken)
    assert "barz" in found and "LogQL" in found


def test_prometheus_scrapes_alerts_and_answers_the_dashboard(prometheus, host, receiver, tmp_path):
    hostile = shutil.copy(os.fsencode(host.program), os.fsencode(tmp_path) + b'/a"} 1\n\\\x1b\xff')
    host.start(receiver(up=False).sink("otlp"), flags=["--rules", HERE / "programs/sessions.yaml"])
    host.crash(2)
    host.crash(program=os.fsdecode(hostile))
    survivor = host.spawn("survive")
    host.daemon.wait_attached(survivor.pid, "session_close")
    survivor.communicate(b"\n", PATIENCE)
    wait_for(lambda: prometheus('ALERTS{alertname="ObsdViolation"}'), "the violation's alert")
    wait_for(lambda: len(prometheus('ALERTS{alertname="ObsdCrash"}')) == 2, "the crashes' alerts")
    wait_for(lambda: prometheus("rate(obsd_events_total[1m])"), "a second scrape")

    assert {one["metric"]["program"]: (one["metric"]["signal"], one["value"][1])
            for one in prometheus("obsd_incidents_total")} == {
        "sessions": ("SIGSEGV", "2"), 'a"} 1\\x0a\\\\x1b\\xff': ("SIGSEGV", "1")}
    wait_for(lambda: prometheus("obsd_events_total >= 4 and obsd_packs_loaded > 0"), "health")

    answers = {}
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel.get("targets", []):
            if panel["datasource"]["type"] == "prometheus":
                expression = re.sub(r"\$(\w+)", lambda name: VARIABLES[name[1]], target["expr"])
                answers[panel["title"]] = [one["value"][1] for one in prometheus(expression)]
                assert answers[panel["title"]], expression
    assert answers.items() >= {"Crashes": ["3"], "Violations": ["1"], "Hosts reporting": ["1"],
                               "Hosts silent": ["0"], "Export backlog": ["3"]}.items()

    served = set(re.findall(r"^# TYPE (\w+)", host.metrics(), re.MULTILINE))
    assert set(re.findall(r"obsd_\w+", ALERTS.read_text())) <= served
    manual = (ROOT / "docs/exports.md").read_text()
    assert not [name for name in served if f"`{name}`" not in manual]


def test_the_listener(host):
    host.start()
    with ExitStack() as stack:
        for opening in (b"", b"GET /metr", b"\x00\xff" * 9999):
            client = stack.enter_context(socket.create_connection(host.address.split(":")))
            client.sendall(opening)
        headers, text = fetch(f"http://{host.address}/metrics")
        for _ in range(40):  # more than it serves at once
            stack.enter_context(socket.create_connection(host.address.split(":")))
    assert host.metric("database_up") == 1
    assert headers["Content-Type"].startswith("text/plain; version=0.0.4")
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert listening_addresses(host.daemon.process.pid) == ["0100007F"]
    for path, data, code in (("/", None, 404), ("/metrics", b"x", 405)):
        with pytest.raises(urllib.error.HTTPError, match=str(code)):
            fetch(f"http://{host.address}{path}", data)


def test_a_full_listener_recovers_when_all_its_clients_leave_at_once(host):
    def accepted():
        command = ["ss", "-Htnp", "state", "established", "src", host.address]
        return subprocess.check_output(command, text=True).count(f"pid={daemon.pid},")

    def is_stopped():
        threads = Path(f"/proc/{daemon.pid}/task").glob("*/status")
        return all("(stopped)" in status.read_text() for status in threads)

    host.start()
    daemon = host.daemon.process
    with ExitStack() as stack:
        for _ in range(40):
            stack.enter_context(socket.create_connection(host.address.split(":")))
        wait_for(lambda: accepted() == 32, "the listener to fill")
        daemon.send_signal(signal.SIGSTOP)
        wait_for(is_stopped, "obsd to stop")
    daemon.send_signal(signal.SIGCONT)
    assert host.metric("database_up") == 1


def test_the_textfile_is_replaced_whole_and_counts_outlive_a_restart(host, tmp_path):
    def counted(text):
        return re.search(r"^obsd_incidents_total.* (\d+)\n", text, re.MULTILINE)[1]

    textfile = tmp_path / "collector/obsd.prom"
    host.start(metrics_textfile=str(textfile))
    host.wait_log("obsd.prom: No such file or directory; will try again")
    textfile.parent.mkdir()
    host.crash()
    wait_for(textfile.exists, "the textfile")
    with textfile.open() as held:
        host.crash()
        wait_for(lambda: counted(textfile.read_text()) == "2", "the second crash in it")
        assert counted(held.read()) == "1"
    host.daemon.stop()
    assert list(textfile.parent.iterdir()) == [textfile]
    assert textfile.stat().st_mode & 0o777 == 0o644

    host.start()
    assert host.metric("incidents_total", program="sessions") == 2


def test_with_nothing_configured_there_is_no_port_and_no_thread(start_daemon):
    pid = start_daemon().process.pid
    names = {path.read_text().strip() for path in Path(f"/proc/{pid}/task").glob("*/comm")}
    assert not names & {"obsd-sink", "obsd-metrics", "obsd-textfile"}
    assert not listening_addresses(pid)
