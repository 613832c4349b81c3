"""What each sink sends for one real use after destroy, in a process that has a secret on its stack
and a hostile name."""

import base64
import calendar
import gzip
import json
import os
import re
import shutil
import socket
import subprocess
import time
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import OBSCTL, PATIENCE, Database, functions
from receivers import HTTP_SINKS, Receiver, attributes, dependency, otlp_record

HERE = Path(__file__).parent
SECRET = b"hunter2-correct-horse-battery-staple"
NAME = b'"\\\nA=<b>\x1b[2J\xff'
SPELLED_OUT = '"\\\\x0aA=<b>\\x1b[2J\\xff'


def journal_fields(datagram):
    """The journal's native protocol: NAME=value, or NAME, a 64-bit length and the value."""
    fields = {}
    while datagram:
        line, datagram = datagram.split(b"\n", 1)
        name, equals, value = line.partition(b"=")
        if not equals:
            end = 8 + int.from_bytes(datagram[:8], "little")
            value, datagram = datagram[8:end], datagram[end + 1:]
        assert name.decode() not in fields
        fields[name.decode()] = value.decode()
    return fields


def with_run_folder(folder):
    """A command prefix under which /run is that folder, so that the journal's socket is ours."""
    return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /run && exec "$@"', folder]


@pytest.fixture(scope="module")
def spotlight():
    command = [dependency("export-node/node"), HERE / "node/spotlight.mjs",
               dependency("export-node/node_modules")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        yield SimpleNamespace(port=int(process.stdout.readline()), output=process.stdout)
        process.kill()


@pytest.fixture(scope="module")
def sent(program, spotlight, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sent")
    receivers = {name: Receiver().start() for kind in HTTP_SINKS for name in (kind, f"{kind}-r")}
    sinks = [one.sink(name.removesuffix("-r"), name=name, redact=name.endswith("-r"))
             for name, one in receivers.items()]
    dsn = f"http://key@127.0.0.1:{spotlight.port}/1"
    sinks += [{"type": "journal"}, {"type": "sentry", "name": "spotlight", "url": dsn}]
    export = {"sinks": sinks, "metrics_textfile": str(folder / "obsd.prom")}
    (folder / "obsd.yaml").write_text(json.dumps({"export": export}))
    (folder / "systemd/journal").mkdir(parents=True)
    db = Database(folder / "obsd.db")
    exe = shutil.copy(os.fsencode(program), os.fsencode(folder) + b"/sessions" + NAME)

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as journal:
        journal.bind(str(folder / "systemd/journal/socket"))
        journal.settimeout(PATIENCE)
        subprocess.run([*with_run_folder(folder), OBSCTL, "run", "--db", db.path, "--config",
                        folder / "obsd.yaml", "--rules", HERE / "programs/sessions.yaml", "--",
                        exe, "stale", NAME, "--token=on-the-command-line"],
                       input=SECRET, timeout=PATIENCE, check=False)
        datagram = journal.recv(1 << 20)
    for one in receivers.values():
        one.close()
    [incident] = db.incidents()
    assert incident["verdict"]["kind"] == "use-after-destroy"
    assert [len(one.requests) for one in receivers.values()] == [1] * len(receivers)
    return SimpleNamespace(
        incident=incident, db=db, journal=datagram, textfile=(folder / "obsd.prom").read_bytes(),
        requests={name: one.requests[0] for name, one in receivers.items()})


def everything(sent):
    return {"journal": sent.journal, "textfile": sent.textfile,
            **{name: bytes(one.headers) + one.body for name, one in sent.requests.items()}}


def test_the_webhook_gets_what_query_prints(sent):
    request = sent.requests["webhook"]
    assert request.headers["Content-Type"] == "application/json"
    assert request.headers["Idempotency-Key"] == sent.incident["uuid"] + "-killed"
    assert request.payload == sent.incident


def test_otlp_survives_the_official_definitions_unchanged(sent):
    request = sent.requests["otlp"]
    parsed = subprocess.run([dependency("otlp/bin/python"), HERE / "parse_otlp.py"],
                            input=request.body, stdout=subprocess.PIPE, check=True)
    assert json.loads(parsed.stdout) == request.payload
    assert (request.path, request.headers["Content-Type"]) == ("/v1/logs", "application/json")


def test_the_otlp_record(sent):
    request, incident = sent.requests["otlp"], sent.incident
    record = otlp_record(request.payload)
    resource = attributes(request.payload["resourceLogs"][0]["resource"])
    seconds, fraction = incident["time"].rstrip("Z").split(".")
    epoch = calendar.timegm(time.strptime(seconds, "%Y-%m-%dT%H:%M:%S"))

    assert request.incident == incident
    assert record["timeUnixNano"] == f"{epoch}{fraction:0<9}"
    assert (resource["service.name"], resource["host.name"]) == ("obsd", incident["host"])
    assert attributes(record).items() >= {
        "log.record.uid": incident["uuid"] + "-killed",
        "obsd.verdict": "use-after-destroy",
        "obsd.signature": incident["signature"],
        "process.pid": str(incident["pid"]),
        "process.executable.name": SPELLED_OUT,
    }.items()


def test_the_dashboard_asks_loki_only_for_what_otlp_sends(sent):
    payload = sent.requests["otlp"].payload
    keys = {**attributes(otlp_record(payload)),
            **attributes(payload["resourceLogs"][0]["resource"])}
    dashboard = json.loads((HERE / "../../packaging/monitoring/dashboard.json").read_text())
    queries = " ".join(target["expr"] for panel in dashboard["panels"]
                       if panel.get("datasource", {}).get("type") == "loki"
                       for target in panel["targets"])
    used = set(re.findall(r"\b(?:obsd|process|host|service)_\w+", queries))
    assert used and used <= {key.replace(".", "_") for key in keys}


def test_spotlight_parses_and_shows_the_event(sent, spotlight):
    received = json.loads(spotlight.output.readline())
    header, [[item, event]] = received["envelope"]
    [shown] = received["errors"]
    assert header["event_id"] == event["event_id"] == sent.incident["uuid"]
    assert item["type"] == "event"
    assert "use-after-destroy" in shown and "session_run" in shown and "sessions.c" in shown


def test_the_sentry_envelope(sent):
    request = sent.requests["sentry"]
    _, item, event = request.body.splitlines()
    assert request.path == "/api/42/envelope/"
    assert request.headers["Content-Type"] == "application/x-sentry-envelope"
    assert request.headers["X-Sentry-Auth"].startswith("Sentry sentry_version=7, sentry_key=dsnkey")
    assert "Authorization" not in request.headers
    assert json.loads(item) == {"type": "event", "length": len(event)}


def test_the_sentry_event(sent, program):
    event, incident = sent.requests["sentry"].payload, sent.incident
    [crash] = event["exception"]["values"]
    [destroyer] = [one for one in event["threads"]["values"] if one["id"] == "destroy"]
    innermost = crash["stacktrace"]["frames"][-1]
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    [image] = [one for one in event["debug_meta"]["images"] if one["code_id"] == build_id]

    assert (event["platform"], event["fingerprint"]) == ("native", [incident["signature"]])
    assert crash["mechanism"]["meta"]["signal"]["number"] == 11
    assert innermost["function"] == "session_run"
    assert "retire" in functions(destroyer["stacktrace"]["frames"])
    assert [crumb["category"] for crumb in event["breadcrumbs"]["values"]
            if crumb["message"].startswith("session_")] == ["create", "use", "destroy", "use"]
    assert image["debug_id"] == str(uuid.UUID(bytes_le=bytes.fromhex(build_id)[:16]))
    offset = int(innermost["instruction_addr"], 16) - int(image["image_addr"], 16)
    assert 0 <= offset < image["image_size"]
    assert subprocess.check_output(["addr2line", "-fe", program, hex(offset)],
                                   text=True).startswith("session_run")
    assert event["tags"]["program"] == SPELLED_OUT


def test_the_journal_entry(sent):
    fields = journal_fields(sent.journal)
    assert fields.items() >= {
        "MESSAGE_ID": "3b7bb3f2057044abbb980b33c90ee1de",
        "PRIORITY": "2",
        "OBSD_UUID": sent.incident["uuid"],
        "OBSD_PID": str(sent.incident["pid"]),
        "OBSD_VERDICT": "use-after-destroy",
        "OBSD_COMM": SPELLED_OUT,
    }.items()
    assert fields["MESSAGE"].endswith(sent.incident["verdict"]["summary"])
    assert fields["OBSD_BACKTRACE"].startswith("session_run ")
    assert re.match(r"retire \S+sessions.c:\d+\nserve ", fields["OBSD_DESTROY_STACK"])
    assert "A" not in fields


def test_a_hostile_name_stays_text(sent):
    subprocess.run(["promtool", "check", "metrics"], input=sent.textfile, check=True)
    assert b"obsd_incidents_total{program=\"sessions\\\"" in sent.textfile
    for name, content in everything(sent).items():
        if name == "journal":
            content = "".join(journal_fields(content).values()).encode()
        assert "\x1b" not in content.decode("utf-8") and b"\nA=" not in content, name


def test_a_secret_on_the_stack_stays_on_the_host(sent):
    [snapshot] = Path(f"{sent.db.path}.snapshots").glob("*.snapshot")
    assert SECRET in gzip.decompress(snapshot.read_bytes())

    words = [SECRET[at:at + 6] for at in range(len(SECRET) - 5)]
    spellings = [spelling for word in words for spelling in
                 (word, word.hex().encode(), word[::-1].hex().encode(), base64.b64encode(word))]
    for name, content in everything(sent).items():
        assert not [one for one in spellings if one in content], name


@pytest.mark.parametrize("kind", HTTP_SINKS)
def test_redaction_is_per_sink(sent, kind):
    plain, redacted = sent.requests[kind], sent.requests[f"{kind}-r"]
    host = json.dumps(sent.incident["host"]).encode()
    assert b"on-the-command-line" in plain.body and host in plain.body
    assert b"on-the-command-line" not in redacted.body and host not in redacted.body
    assert redacted.uuid == plain.uuid
