"""The outbox and each protocol's retry rules, against receivers that misbehave."""

import email.utils
import json
import signal
import sqlite3
import ssl
import subprocess
import time
from contextlib import closing

import pytest
from harness import OBSD, PATIENCE, wait_for
from receivers import HTTP_SINKS, attributes, otlp_record, status


def uuids(requests):
    return [request.uuid for request in requests]


def silence(connection):
    """Says nothing until obsd hangs up."""
    connection._sock.recv(1)


def endless(opening, filler):
    def reply(connection):
        connection.write(opening)
        while True:
            connection.write(filler * 1000)
    return reply


def start_cases(host, receiver, cases):
    """One daemon with a sink for each case, all of which then run at once."""
    receivers = {name: receiver(*script) for name, script in cases.items()}
    host.start(*[one.sink(name.split("-")[0], name=name) for name, one in receivers.items()])
    return receivers


def test_which_replies_are_retried_and_which_drop_the_incident(host, receiver):
    partial = json.dumps({"partialSuccess": {"rejectedLogRecords": "1"}}).encode()
    warning = json.dumps({"partialSuccess": {"errorMessage": "deprecated"}}).encode()
    retried = {f"{kind}-{code}": [status(code, Retry_After=0)] for kind in HTTP_SINKS
               for code in (429, 502, 503, 504)}
    retried |= {f"webhook-{code}": [status(code)] for code in (401, 404, 408, 500)}
    dropped = {f"{kind}-{code}": [status(code)] for kind in HTTP_SINKS for code in (400, 413)}
    dropped |= {"otlp-500": [status(500)], "sentry-500": [status(500)],
                "otlp-partial": [status(200, partial)]}
    accepted = {"otlp-204": [status(204)], "otlp-warning": [status(200, warning)]}

    receivers = {}
    for cases in (retried, dropped | accepted):  # a configuration holds 16 sinks
        receivers |= start_cases(host, receiver, cases)
        host.crash()
        host.wait_metric("export_backlog", 0)
        for name in cases:
            assert uuids(receivers[name].requests) == host.uuids()[-1:] * (1 + (name in retried))
            assert host.metric("export_dropped_total", sink=name) == (name in dropped), name
            assert host.metric("export_delivered_total", sink=name) == (name not in dropped), name
        host.daemon.stop()
    host.wait_log("sink otlp-500: dropped incident 2: HTTP status 500")


def test_a_pause_that_the_receiver_asks_for_is_kept(host, receiver):
    def by_date(connection):
        date = email.utils.formatdate(time.time() + 4, usegmt=True)
        connection.write(status(503, Retry_After=date))

    paused = {
        "otlp-seconds": [status(429, Retry_After=2)],
        "otlp-date": [by_date],
        "webhook-seconds": [status(503, Retry_After=2)],
        "sentry-on-success": [status(200, X_Sentry_Rate_Limits="900:session:key, 2.5:error:org")],
        "sentry-everything": [status(429, X_Sentry_Rate_Limits="2::key", Retry_After=900)],
    }
    receivers = start_cases(host, receiver, {
        **paused,
        "sentry-other-category": [status(200, X_Sentry_Rate_Limits="900:transaction;session:key")],
        "sentry-bare": [status(429)],
    })
    host.crash(2)
    for name in paused:
        first, second = receivers[name].wait(2)[:2]
        assert second.time - first.time >= 2, name
    receivers["sentry-other-category"].wait(2)
    host.wait_log("sink sentry-bare: the receiver asks for a pause of 60 s")
    assert len(receivers["sentry-bare"].requests) == 1


def test_nonsense_is_survived(host, receiver):
    no_answer = {
        "webhook-garbage": [lambda connection: connection.write(b"\x00\xff\x1b[2J" * 999)],
        "otlp-hangs-up": [lambda connection: None],
        "sentry-endless-headers": [endless(b"HTTP/1.1 200 OK\r\n", b"A: b\r\n")],
        "otlp-endless-line": [endless(b"HTTP/1.1 200 OK\r\nA: ", b"b")],
        "webhook-endless-continue": [endless(b"", b"HTTP/1.1 100 Continue\r\n\r\n")],
        "otlp-bad-pause": [status(503, Retry_After="-5 fortnights")],
    }
    answer = {
        "webhook-endless-body": [endless(b"HTTP/1.1 200 OK\r\n\r\n", b"x")],
        "otlp-deep-body": [status(200, b"[" * 100000)],
        "sentry-bad-limits": [status(200, X_Sentry_Rate_Limits=",,;;," + "9" * 5000)],
    }
    receivers = start_cases(host, receiver, no_answer | answer)
    host.crash()
    host.wait_metric("export_delivered_total", len(receivers))
    assert {name: len(one.requests) for name, one in receivers.items()} == {
        name: 1 + (name in no_answer) for name in receivers}


def test_a_silent_receiver_holds_up_nothing(host, receiver):
    stuck, hasty, healthy = receiver(default=silence), receiver(silence), receiver()
    host.start(stuck.sink("otlp", timeout="10min"), hasty.sink("sentry", timeout="1s"),
               healthy.sink("webhook"))
    host.crash()
    stuck.wait(1)
    host.crash(2)
    assert uuids(healthy.wait(3)) == host.uuids()
    assert set(uuids(hasty.wait(4))) == set(host.uuids())
    host.daemon.stop()

    stuck.default = status(200)
    host.start(stuck.sink("otlp"))
    assert uuids(stuck.wait(4)[1:]) == host.uuids()


def test_a_thousand_incidents_outlast_an_outage_and_a_killed_daemon(host, receiver):
    receivers = {kind: receiver(up=False) for kind in HTTP_SINKS}
    sinks = [one.sink(kind) for kind, one in receivers.items()]
    host.start(*sinks)
    for _ in range(20):
        host.crash(50)
    assert host.metric("export_backlog") == 3000 and host.metric("export_up") == 0
    assert host.daemon.log.read_text().count("will try again") == 3
    host.daemon.process.kill()
    host.daemon.process.wait()

    host.start(*sinks)
    for one in receivers.values():
        one.start()
    for one in receivers.values():
        one.wait(1000)
    host.wait_metric("export_delivered_total", 3000)
    stored = set(host.uuids())
    for one in receivers.values():
        assert len(one.requests) == 1000 and set(uuids(one.requests)) == stored


def test_a_full_outbox_drops_the_oldest_and_says_so(host, receiver):
    down = receiver(up=False)
    host.start(down.sink("webhook"), outbox_limit=3)
    host.crash(4)
    host.wait_log("sink webhook: the outbox is full (3); dropped the oldest 1, up to incident 1")
    assert host.metric("export_dropped_total", reason="overflow") == 1
    down.start()
    assert uuids(down.wait(3)) == host.uuids()[1:]


def test_an_incident_that_breaks_a_webhook_does_not_block_the_rest(host, receiver):
    picky = receiver()
    picky.answer = lambda request: status(500 if request.incident["id"] == 1 else 200)
    host.start(picky.sink("webhook"))
    host.crash(3)
    host.wait_metric("export_delivered_total", 2)
    assert host.metric("export_backlog") == 1


def test_a_sink_added_by_a_reload_gets_only_new_incidents(host, receiver):
    first, second = receiver(), receiver()
    host.start(first.sink("webhook"))
    host.crash(2)
    host.wait_metric("export_delivered_total", 2)
    host.configure(first.sink("webhook"), second.sink("otlp"))
    host.daemon.process.send_signal(signal.SIGHUP)
    host.wait_log("reloaded")
    host.crash()
    host.wait_metric("export_delivered_total", 4)
    assert uuids(first.requests) == host.uuids()
    assert uuids(second.requests) == host.uuids()[2:]


def test_a_hung_incident_goes_again_when_it_dies_except_to_sentry(host, receiver):
    otlp, sentry, webhook = (receiver() for _ in HTTP_SINKS)
    host.start(otlp.sink("otlp"), sentry.sink("sentry"), webhook.sink("webhook"),
               flags=["--hang-timeout", "200ms"])
    process = host.spawn("hang")
    host.wait_metric("export_delivered_total", 3)
    process.stdin.close()
    host.wait_metric("export_delivered_total", 5)

    [uuid] = host.uuids()
    ids = [f"{uuid}-hung", f"{uuid}-killed"]
    assert [request.headers["Idempotency-Key"] for request in webhook.requests] == ids
    assert [attributes(otlp_record(one.payload))["log.record.uid"] for one in otlp.requests] == ids
    assert uuids(sentry.requests) == [uuid]
    assert (host.metric("export_backlog"), host.metric("incidents_total")) == (0, 1)


def test_delivery_resumes_after_the_database_was_locked(host, receiver):
    late = receiver(up=False)
    host.start(late.sink("webhook"))
    host.crash()
    with closing(sqlite3.connect(host.db.path, timeout=PATIENCE)) as lock:
        lock.execute("BEGIN IMMEDIATE")
        late.start()
        host.wait_log("locked")
    host.wait_metric("export_delivered_total", 1)
    assert uuids(late.requests) == host.uuids()


def certificate(folder, name, subject):
    """A self-signed certificate, and a server context that presents it."""
    path, key = folder / f"{name}.pem", folder / f"{name}.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}", "-addext",
                    f"subjectAltName={subject}", "-out", path, "-keyout", key],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, key)
    return str(path), context


def test_certificates_are_verified(host, receiver, tmp_path):
    ours, our_context = certificate(tmp_path, "ours", "IP:127.0.0.1")
    other, other_context = certificate(tmp_path, "other", "DNS:collector.example")
    good, bad, misnamed = (receiver(tls=one) for one in (our_context, our_context, other_context))
    host.start(good.sink("otlp", name="good", ca_file=ours),
               bad.sink("sentry", name="unknown"),
               bad.sink("webhook", name="wrong-authority", ca_file=other),
               misnamed.sink("otlp", name="wrong-name", ca_file=other))
    host.crash()
    good.wait(1)
    for name in ("unknown", "wrong-authority", "wrong-name"):
        host.wait_log(f"sink {name}: the receiver's certificate is not trusted")
        assert host.metric("export_backlog", sink=name) == 1
    assert not bad.requests and not misnamed.requests


def test_secrets_come_from_files_and_go_nowhere_else(host, receiver, tmp_path):
    elsewhere = receiver()
    moved = receiver(default=status(307, b"s3cret echoed", Location=elsewhere.url()))
    (tmp_path / "url").write_text(f"{moved.url()}/s3cret-path\n")
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret-old\r\n\r\n")
    (tmp_path / "headers").write_bytes(b"# tenant\r\n\r\nX-Scope-OrgID: s3cret-org\r\n")
    host.start({"type": "webhook", "url_file": "url", "token_file": "token",
                "headers_file": "headers"})
    host.crash()
    request = moved.wait(1)[0]
    assert request.path == "/in/s3cret-path"
    assert request.headers["Authorization"] == "Bearer s3cret-old"
    assert request.headers["X-Scope-OrgID"] == "s3cret-org"

    (tmp_path / "token").write_text("s3cret-new")
    wait_for(lambda: moved.requests[-1].headers["Authorization"] == "Bearer s3cret-new",
             "the rotated token")
    host.wait_log("HTTP status 307 (redirects are not followed)")
    assert not elsewhere.requests
    assert "s3cret" not in host.daemon.log.read_text() + host.metrics()
    assert not any(b"s3cret" in path.read_bytes() for path in tmp_path.glob("obsd.db*")
                   if path.is_file())


@pytest.mark.parametrize("sink, complaint", [
    ({"type": "sentry", "url": "http://127.0.0.1:1/s3cret"}, "sink sentry: a Sentry DSN reads"),
    ({"type": "otlp", "url": "http://127.0.0.1:1", "token_file": "absent"}, "absent: No such file"),
])
def test_an_unusable_sink_stops_the_start_with_one_line(host, sink, complaint):
    host.configure(sink)
    result = subprocess.run([OBSD, "--config", host.config, "--db", host.db.path, "--cgroup",
                             host.cgroup.path], capture_output=True, text=True, timeout=PATIENCE)
    [line] = result.stderr.splitlines()
    assert result.returncode == 2 and complaint in line and "s3cret" not in line
