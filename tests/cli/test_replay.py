"""A snapshot of format version 1 must stay readable. This one is a real crash, with its names
changed and its memory cut down to the top of the stack."""

import gzip
import json

import pytest
from harness import ROOT, obsctl

FIXTURE = ROOT / "tests/data/version-1.snapshot"


def test_version_1_replays_without_its_files_or_packs(tmp_path):
    result = obsctl("replay", FIXTURE, "--json", "--root", tmp_path)
    assert result.returncode == 0
    assert "going on without /opt/example/libkit.so" in result.stderr
    report = json.loads(result.stdout)
    assert (report["host"], report["comm"], report["signal"]) == ("gpu-17", "server", "SIGSEGV")
    assert report["verdict"]["kind"] == "use-after-destroy"
    assert report["signature"] == "54ef61e09e4d0b59"
    assert [event["symbol"] for event in report["suspects"][0]["events"][-4:]] == [
        "session_open", "session_run", "session_free", "session_run"]
    assert "USE AFTER DESTROY" in obsctl("replay", FIXTURE, "--root", tmp_path).stdout


@pytest.mark.parametrize("spoil, complaint", [
    (lambda data: data[:-20], "cut short"),
    (lambda data: b"", "not an obsd snapshot"),
    (lambda data: gzip.decompress(data).replace(b'"version":1', b'"version":9'), "newer obsd"),
])
def test_a_bad_file_gets_one_line(tmp_path, spoil, complaint):
    path = tmp_path / "bad.snapshot"
    path.write_bytes(spoil(FIXTURE.read_bytes()))
    result = obsctl("replay", path)
    assert (result.returncode, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert complaint in line and str(path) in line


@pytest.mark.parametrize("arguments", [[], [FIXTURE, "--id", "1"], [FIXTURE, FIXTURE],
                                       [FIXTURE, "--root", FIXTURE], [ROOT / "absent"]])
def test_a_wrong_call_gets_one_line(arguments):
    result = obsctl("replay", *arguments)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
