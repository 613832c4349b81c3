"""What a real crash may and may not leave in the database and in exports."""

import base64
import gzip
import json
import os
import re
import secrets
import socket
import subprocess
from pathlib import Path

import pytest
from harness import OBSCTL, PATIENCE, compile_to
from reports import FORMATS, validate


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_to(tmp_path_factory.mktemp("alice") / "private",
                      Path(__file__).parent / "programs/private.c")


def outputs(db, *flags):
    verbs = [["export", "--format", name, *flags] for name in FORMATS]
    verbs += [] if flags else [["list"], ["list", "--json"], ["query"], ["query", "--json"]]
    return [subprocess.run([OBSCTL, *verb, "--db", db.path], stdout=subprocess.PIPE,
                           timeout=PATIENCE, check=True).stdout for verb in verbs]


def test_a_secret_on_the_stack_stays_in_the_snapshot(db, program):
    secret = secrets.token_urlsafe(24).encode()
    validate(db.crash(program, "private", input=secret.decode()))
    [snapshot] = Path(f"{db.path}.snapshots").iterdir()
    assert secret in gzip.decompress(snapshot.read_bytes())

    words = [secret[at:at + 8] for at in range(len(secret) - 7)]
    spellings = [spelling for word in words for spelling in (
        word, word.hex().encode(), word[::-1].hex().encode(), base64.b64encode(word[:6]))]
    files = [path.read_bytes() for path in db.path.parent.glob("obsd.db*") if path.is_file()]
    for content in files + outputs(db):
        assert not [spelling for spelling in spellings if spelling in content]


def test_a_process_name_stays_text(db, program):
    incident = db.crash(program, os.fsdecode(b"=\"'\n<img>\x1b[2J\xff`"), input="x" * 32)
    validate(incident)
    assert incident["comm"] == incident["thread_name"] == "=\"'\n<img>\x1b[2J\\xff`"
    for content in outputs(db):
        assert not re.search("\x1b|'\n<", content.decode())
    assert b"<img>" not in outputs(db)[FORMATS.index("html")]


def test_a_real_incident_can_be_redacted(db, program):
    db.crash(program, "private", "--key=hunter2", input="x" * 32)
    redacted = outputs(db, "--redact")
    validate(json.loads(redacted[0]))
    assert json.dumps(socket.gethostname()).encode() not in redacted[0]
    for content in redacted:
        assert b"private.c" in content
        assert not re.search(f"alice|hunter2|{re.escape(str(Path(__file__).parent))}",
                             content.decode())
