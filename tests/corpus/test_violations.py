"""Stale calls that do not crash, and correct programs that must show none."""

import pytest
from harness import functions

UNTHROTTLED = ["--budget", "off"]


def survive(db, corpus, program, allocator="glibc", flags=UNTHROTTLED):
    result = db.run(*corpus.command(program, allocator), rules=[corpus.pack], flags=flags)
    assert result.returncode == 0, result.stderr
    assert db.incidents() == []
    return db.violations()


@pytest.mark.parametrize("program, allocator, flags", [
    ("correct_churn", "glibc", UNTHROTTLED),
    ("correct_churn", "jemalloc", ["--budget", "0.01"]),
    ("correct_churn", "tcmalloc", ["--history", "4"]),
    ("correct_shared_counts", "glibc", UNTHROTTLED),
    ("correct_workers", "glibc", UNTHROTTLED),
    ("correct_jumps_and_forks", "glibc", UNTHROTTLED),
], ids=lambda value: value if isinstance(value, str) else "=".join(value).lstrip("-"))
def test_a_correct_program_has_none(db, corpus, program, allocator, flags):
    for _ in range(corpus.runs):
        assert survive(db, corpus, program, allocator, flags) == []


def test_stale_calls_are_listed_once_for_each_place(db, corpus):
    violations = survive(db, corpus, "stale_reads")
    counts = {functions(one["backtrace"])[0]: one["count"] for one in violations}
    assert len(violations) == 2 and counts == {"log_flags": 50, "audit_flags": 1}
    for violation in violations:
        assert violation["verdict"]["kind"] == "use-after-destroy"
        [destroy] = [event for event in violation["suspects"][0]["events"]
                     if event["event"] == "destroy"]
        assert destroy["stack"][0]["function"] == "retire_session"


def test_a_stale_call_on_another_thread_is_one(db, corpus):
    [violation] = survive(db, corpus, "stale_read_on_another_thread")
    assert "stale_read_on_another_thread" in functions(violation["backtrace"])


def test_a_later_incident_shows_the_violation(db, corpus):
    incident = db.crash(*corpus.command("null_after_an_old_stale_read"), rules=[corpus.pack])
    [violation] = incident["violations"]
    assert violation["event"]["symbol"] == "session_flags"
    assert violation["destroy"]["stack"][0]["function"] == "retire_session"
