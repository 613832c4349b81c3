"""obsctl's own manners, and list, query and prune."""

import os
import pty
import subprocess

import pytest
from harness import OBSCTL, PATIENCE, obsctl
from reports import sample, stored, verdict


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return stored(
        tmp_path_factory.mktemp("db"), sample(),
        sample(time="2026-04-15T10:00:00Z", pid=77, ns_pid=77, comm="web", exe="/srv/web.bin",
               unit=None, container="c0ffee" * 10, signature="ab12", uuid="5" * 32,
               verdict=verdict("abort", "It aborted.")),
        sample(time="2026-04-13T10:00:00Z", pid=4300),
        sample(outcome="violation", signal=None, count=12))


@pytest.mark.parametrize("filters, ids", [
    ([], [2, 1, 3]), (["-1"], [2]), (["-n", "2", "-r"], [1, 2]), (["--pid", "4211"], [1]),
    (["--pid=1"], [1, 3]), (["--id", "3"], [3]), (["--id", "5" * 32], [2]),
    (["--comm", "web"], [2]),
    (["--exe", "web.bin"], [2]), (["--exe", "/srv/web.bin"], [2]), (["--container", "c0f"], [2]),
    (["--unit", "redis", "-1"], [1]), (["--signature", "9f31c2"], [1, 3]),
    (["--verdict", "abort"], [2]), (["--since", "2026-04-14 UTC"], [2, 1]),
    (["--until", "2026-04-14 03:12:09 UTC"], [1, 3]), (["--until", "@1776074400"], [3]),
    (["--violations"], [1]),
])
def test_filters(three, filters, ids):
    for verb in "list", "query":
        assert [report["id"] for report in three.json(verb, *filters)] == ids


def test_list_has_one_line_for_each(three):
    lines = [line.split() for line in three.obsctl("list").stdout.splitlines()]
    assert len(lines) == 4
    assert lines[2] == ["1", "2026-04-14", "03:12:09", "4211", "redis-server", "SIGSEGV",
                        "use-after-destroy", "9f31c2a07b5d4e68", "2"]
    assert " 12 " in three.obsctl("list", "--violations").stdout


def test_a_summary_agrees_with_its_report(three):
    [summary], [report] = (three.json(verb, "--id", 2) for verb in ("list", "query"))
    assert summary.items() <= report.items()


@pytest.mark.parametrize("verb", ["list", "query"])
def test_no_match_is_status_1(three, verb):
    result = three.obsctl(verb, "--pid", 9, "--json")
    assert (result.returncode, result.stdout, result.stderr) == (1, "[]\n", "")
    result = three.obsctl(verb, "--pid", 9)
    assert (result.returncode, result.stdout) == (1, "") and "no matching" in result.stderr


@pytest.mark.parametrize("arguments, words", [
    ([], "a command is needed"), (["qeury"], "did you mean 'query'"), (["info"], "'query'"),
    (["--db", "x", "list"], "must come before"), (["list", "--sinse=today"], "'--since'"),
    (["list", "-x"], "unknown option '-x'"), (["list", "--pid"], "needs a value"),
    (["list", "--json=1"], "takes no value"), (["list", "--pid", "12a"], "'12a'"),
    (["list", "--pid", "0"], "from 1 up"), (["list", "-n", "-1"], "from 1 up"),
    (["list", "--comm", ""], "not empty"), (["list", "--pid", "1", "--pid", "2"], "only once"),
    (["list", "--verdict", "use-after-free"], ", use-after-destroy, "),
    (["list", "--since", "soon\n"], "not a time"), (["query", "7"], "--id or --pid"),
    (["list", "--since", "today", "--until", "yesterday"], "later than"),
    (["query", "--db", "/nonexistent/obsd.db"], "no database at /nonexistent/obsd.db: start"),
    (["prune", "--db", "/nonexistent/obsd.db"], "no database"), (["list", "--db", "/"], "regular"),
    (["prune", "--db", "x", "--max-age", "7"], "unit"), (["export"], "--format is needed"),
    (["export", "--format", "json"], "'jsonl'"), (["export", "--format=html", "-f"], "--follow"),
])
def test_a_mistake_gets_one_line(arguments, words):
    result = obsctl(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("verb", [[], ["list"], ["query"], ["export"], ["prune"]])
def test_help_has_examples(verb):
    result = obsctl(*verb, "--help")
    assert result.returncode == 0 and "Examples:" in result.stdout
    assert result.stdout == obsctl("help", *verb).stdout


def test_output_that_cannot_be_written_is_an_error(three):
    with open("/dev/full", "w") as full:
        result = subprocess.run([OBSCTL, "query", "--db", three.path], stdout=full,
                                stderr=subprocess.PIPE, text=True, check=False)
    assert result.returncode == 2 and "cannot write" in result.stderr


def on_a_terminal(db, *flags, **environment):
    ours, theirs = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", "PAGER": "sed s/^/paged:/",
                   **environment}
    process = subprocess.Popen([OBSCTL, "list", "--db", db.path, *flags], stdout=theirs,
                               env=environment)
    os.close(theirs)
    output = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            output += terminal.read(4096)
    assert process.wait(PATIENCE) == 0
    return b"\x1b[" in output, b"paged:" in output


def test_colour_and_a_pager_only_on_a_terminal(three):
    assert on_a_terminal(three) == (True, True)
    assert on_a_terminal(three, "--no-pager") == (True, False)
    assert on_a_terminal(three, NO_COLOR="1") == (False, True)
    assert on_a_terminal(three, TERM="dumb") == (False, False)
    assert on_a_terminal(three, PAGER="true") == (False, False)
    assert on_a_terminal(three, PAGER="no-such-pager -R") == (True, False)
    piped = three.obsctl("query", env={"TERM": "xterm", "PAGER": "false"}).stdout
    assert piped.startswith("Incident 2") and "\x1b" not in piped


def test_prune_removes_the_old_and_keeps_their_count(tmp_path):
    db = stored(tmp_path, *(sample(time=f"{year}-01-01T00:00:00Z") for year in (2001, 2002, 2200)))
    old = tmp_path / "obsd.db.snapshots/ab.snapshot"
    old.parent.mkdir()
    old.touch()
    os.utime(old, (0, 0))
    assert db.obsctl("prune", "--max-age", "30d").stdout == "Removed 1 report and 1 snapshot.\n"
    assert [(one["id"], one["seen"]["count"]) for one in db.incidents()] == [(3, 3), (1, 3)]
