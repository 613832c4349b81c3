"""Crashing programs, each with its verdict and culprit. OBSD_CORPUS_RUNS=N repeats each N times.

The expectations are model-labelled, from each program's source. For a lifetime bug the culprit is
the function that ended the first suspect's life; for any other crash it is where the program died.
"""

import os
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import OBSCTL, PATIENCE, functions, require, wait_for

LIFETIME_VERDICTS = {"unloaded-code", "double-destroy", "destroy-during-call", "use-after-transfer",
                     "parent-destroyed", "exit-order", "use-after-destroy", "failed-completion"}
OTHER_VERDICTS = {"signal-sent", "stack-overflow", "mapped-file", "null-handle", "null-dereference",
                  "abort", "unknown"}
STALE = "use-after-destroy"
NULL = "null-dereference"


class Case(NamedTuple):
    program: str
    verdict: str
    culprit: str
    allocator: str = "glibc"
    outcome: str = "killed"
    stripped: bool = False

    def __str__(self):
        return "-".join([self.program, self.allocator] + ["stripped"] * self.stripped)


CASES = [
    Case("run_after_free", STALE, "retire_session"),
    Case("run_after_free", STALE, "retire_session", "jemalloc"),
    Case("run_after_free", STALE, "retire_session", "tcmalloc"),
    Case("run_after_free", STALE, "retire_session", stripped=True),
    Case("run_after_expiry", STALE, "expire_session"),
    Case("call_through_cleared_table", STALE, "retire_session", "jemalloc"),
    Case("load_through_poison", STALE, "retire_session", "tcmalloc"),
    Case("read_unmapped_scratch", STALE, "retire_session"),
    Case("library_aborts_on_dead_handle", STALE, "retire_session"),
    Case("read_field_outside_any_call", STALE, "retire_session"),
    Case("read_field_outside_any_call", STALE, "retire_session", "jemalloc", stripped=True),
    Case("read_through_owner", STALE, "retire_session"),
    Case("interior_pointer", STALE, "retire_session", "tcmalloc"),
    Case("fault_inside_the_object", STALE, "release_output"),
    Case("one_of_many_destroyed", STALE, "retire_session", "jemalloc"),
    Case("latest_generation_is_blamed", STALE, "retire_session"),
    Case("destroy_by_tail_call", STALE, "destroy_by_tail_call"),
    Case("one_unref_too_many", STALE, "drop_model", "tcmalloc"),
    Case("use_after_deferred_destroy", STALE, "finish_job"),
    Case("use_after_second_close_succeeds", STALE, "close_for_good", "jemalloc"),
    Case("free_twice", "double-destroy", "retire_session"),
    Case("free_twice_in_a_loop", "double-destroy", "retire_session", "tcmalloc"),
    Case("destroy_twice_through_wrapper", "double-destroy", "shut_down", "jemalloc"),
    Case("child_outlives_parent", "parent-destroyed", "shut_down"),
    Case("child_outlives_parent", "parent-destroyed", "shut_down", "tcmalloc", stripped=True),
    Case("append_after_send", "use-after-transfer", "reply"),
    Case("free_after_send", "use-after-transfer", "reply", "jemalloc"),
    Case("error_completion_taken_for_success", "failed-completion", "progress"),
    Case("last_unref_twice", "double-destroy", "drop_model"),
    Case("crash_inside_memcpy", STALE, "retire_session"),
    Case("other_objects_made_meanwhile", STALE, "retire_session", "jemalloc"),
    Case("long_after_the_destroy", STALE, "retire_session"),

    Case("destroyed_deep_in_the_stack", STALE, "retire_session"),
    Case("used_deep_in_the_stack", STALE, "retire_session", "tcmalloc"),
    Case("task_queue_runs_after_free", STALE, "run_tasks"),
    Case("task_queue_frees_twice", "double-destroy", "run_tasks", "jemalloc"),
    Case("freed_by_its_own_callback", STALE, "retire_session"),
    Case("freed_while_a_coroutine_waits", STALE, "retire_session"),
    Case("destroy_uses_a_destroyed_sibling", STALE, "retire_session", "tcmalloc"),

    Case("freed_by_a_thread_that_ended", STALE, "retire_session"),
    Case("used_by_a_later_thread", STALE, "retire_session", "tcmalloc"),
    Case("freed_between_two_calls", STALE, "retire_session", "jemalloc"),
    Case("freed_during_a_call", "destroy-during-call", "retire_session"),
    Case("freed_during_a_call", "destroy-during-call", "retire_session", "tcmalloc"),
    Case("freed_by_two_threads", "double-destroy", "retire_session"),

    Case("handler_raises_again", STALE, "retire_session"),
    Case("handler_exits", STALE, "retire_session", "jemalloc", outcome="exited"),
    Case("handler_loops_then_exits", STALE, "retire_session", outcome="exited"),
    Case("handler_aborts", STALE, "retire_session"),
    Case("handler_faults", STALE, "retire_session", "tcmalloc"),
    Case("handler_uses_the_library", STALE, "retire_session"),
    Case("crash_after_recovered_faults", STALE, "retire_session"),
    Case("freed_before_fork", STALE, "retire_session"),
    Case("freed_after_fork", STALE, "retire_session", "jemalloc"),
    Case("freed_two_forks_ago", STALE, "retire_session"),
    Case("freed_before_running_a_command", STALE, "retire_session", "tcmalloc"),
    Case("bug_after_exec", STALE, "retire_session"),
    Case("freed_by_unloaded_plugin", STALE, "plugin_drop_session"),
    Case("call_into_unloaded_plugin", "unloaded-code", "close_plugin"),
    Case("read_from_unloaded_plugin", "unloaded-code", "close_plugin", "tcmalloc"),
    Case("exit_handler_uses_later_static", "exit-order", "Registry::~Registry"),
    Case("destructor_uses_later_static", "exit-order", "Registry::~Registry", "jemalloc"),

    Case("plain_null", NULL, "read_config"),
    Case("dead_pointer_in_registers", NULL, "read_config"),
    Case("dead_pointer_in_registers", NULL, "read_config", "tcmalloc", stripped=True),
    Case("dead_pointer_on_the_stack", NULL, "read_config", "jemalloc"),
    Case("dead_pointer_in_the_next_field", NULL, "owner_config"),
    Case("null_straight_after_a_destroy", NULL, "null_straight_after_a_destroy"),
    Case("address_reused_by_a_new_session", NULL, "session_read"),
    Case("address_reused_by_a_new_session", NULL, "session_read", "jemalloc"),
    Case("address_reused_by_a_new_session", NULL, "session_read", "tcmalloc"),
    Case("close_failed_so_still_alive", NULL, "region_read"),
    Case("destroy_deferred_so_still_alive", NULL, "graph_find", "tcmalloc"),
    Case("references_remain", NULL, "model_run"),
    Case("callback_crashes_inside_the_only_destroy", NULL, "broken_callback", "jemalloc"),
    Case("neighbour_freed_during_a_call", NULL, "crash_while_waiting"),
    Case("null_after_a_good_completion", NULL, "null_after_a_good_completion"),
    Case("null_after_an_old_stale_read", NULL, "read_config"),
    Case("freed_only_in_the_child", NULL, "session_read"),
    Case("freed_only_in_the_parent", NULL, "session_read"),
    Case("null_call_after_clean_unload", NULL, "null_call_after_clean_unload"),
    Case("exit_handler_reads_null", NULL, "flush_nothing"),
    Case("address_reused_by_plain_malloc", NULL, "read_slot"),
    Case("stale_call_left_by_longjmp", NULL, "read_config"),
    Case("null_after_a_send", NULL, "read_config", "jemalloc"),
    Case("null_after_an_error_was_handled", NULL, "read_config"),
    Case("null_field_saved_before_the_destroy", NULL, "null_field_saved_before_the_destroy"),
    Case("null_handle", "null-handle", "serve"),
    Case("bad_input_to_a_live_session", "unknown", "session_read"),
    Case("send_failed_so_still_owned", "unknown", "message_append", "jemalloc"),
    Case("wild_pointer", "unknown", "read_config", "tcmalloc"),
    Case("non_canonical_pointer", "unknown", "read_config"),
    Case("divide_by_zero", "unknown", "divide_by_zero"),
    Case("heap_corrupt_under_a_destroy", "abort", "retire_session"),
    Case("plain_double_free", "abort", "plain_double_free"),
    Case("failed_assertion", "abort", "failed_assertion", "jemalloc"),
    Case("uncaught_exception", "abort", "fail"),
    Case("endless_recursion", "stack-overflow", "descend"),
    Case("endless_recursion_on_a_thread", "stack-overflow", "descend", "tcmalloc"),
    Case("truncated_file", "mapped-file", "truncated_file"),
    Case("killed_inside_a_stale_call", "signal-sent", "session_wait"),
]


def ending(incident):
    """The event that the verdict is about."""
    kind = incident["verdict"]["kind"]
    wanted = {"use-after-transfer": ["transfer"], "failed-completion": ["complete"]}
    candidates = [event for event in incident["suspects"][0]["events"]
                  if event["event"] in wanted.get(kind, ["destroy", "unref", "phase"])
                  and not {"failed", "deferred", "stale", "nested"} & set(event["flags"])
                  or kind == "failed-completion" and "failed" in event["flags"]]
    assert candidates, incident["suspects"][0]
    return candidates[-1]


def check(corpus, case, incident):
    def names(frames):
        if not case.stripped:
            return functions(frames)
        return [corpus.function_at(frame) if frame["module"].endswith("/corpus") else
                frame["function"] for frame in frames]

    assert incident["verdict"]["kind"] == case.verdict, incident["verdict"]
    assert incident["outcome"] == case.outcome
    if case.verdict not in LIFETIME_VERDICTS:
        assert case.culprit in names(incident["backtrace"])
    elif case.verdict == "exit-order":
        assert case.culprit in incident["verdict"]["summary"]
    else:
        assert case.culprit in names(ending(incident)["stack"][:1])


@pytest.mark.parametrize("case", CASES, ids=str)
def test_verdict_and_culprit(db, corpus, case):
    command = corpus.command(case.program, case.allocator, case.stripped)
    signatures = set()
    for _ in range(corpus.runs):
        incident = db.crash(*command, rules=[corpus.pack])
        check(corpus, case, incident)
        signatures.add(incident["signature"])
    assert len(signatures) == 1


def test_the_table_covers_every_verdict():
    programs = {case.program: case.verdict for case in CASES}
    assert set(programs.values()) == LIFETIME_VERDICTS | OTHER_VERDICTS
    assert 3 * sum(verdict in OTHER_VERDICTS for verdict in programs.values()) >= len(programs)


@pytest.mark.parametrize("program, ended", [("handler_hangs", "hung"), ("handler_loops", "looped"),
                                            ("handler_loops_on_its_own_stack", "looped")])
def test_a_handler_that_hangs_is_one_incident_until_it_dies(db, corpus, cgroup, program, ended):
    case = Case(program, STALE, "retire_session", outcome="hung")
    # Only from another CPU can a thread be seen in the middle of sigreturn.
    cpus = sorted(os.sched_getaffinity(0))
    require(len(cpus) > 1 or ended == "hung", "there is only one CPU")
    observer = cgroup.spawn("taskset", "-c", cpus[0], OBSCTL, "run", "--db", db.path,
                            "--rules", corpus.pack, "--hang-timeout", "200ms", "--",
                            "taskset", "-c", cpus[-1], *corpus.command(case.program),
                            stderr=subprocess.DEVNULL)
    [incident] = wait_for(lambda: db.path.exists() and db.incidents(), "the hang")
    check(corpus, case, incident)
    assert incident["handler"]["ended"] == ended
    os.kill(incident["pid"], signal.SIGKILL)
    assert observer.wait(PATIENCE) == 128 + signal.SIGKILL
    [later] = db.incidents()
    assert later["id"] == incident["id"]
    check(corpus, case._replace(outcome="killed"), later)


@pytest.mark.parametrize("program", ["one_page_tracked_for_seconds",
                                     "one_fault_jumped_out_of_for_seconds"])
def test_recovering_from_one_fault_again_and_again_is_no_hang(db, corpus, program):
    result = db.run(*corpus.command(program), flags=["--hang-timeout", "200ms"])
    assert (result.returncode, db.incidents()) == (128 + signal.SIGALRM, [])


def test_a_handler_that_restarts_the_program(db, corpus):
    require(b"btf_trace_sched_prepare_exec" in Path("/sys/kernel/btf/vmlinux").read_bytes(),
            "before Linux 6.10 no tracepoint shows the stack that an exec was called on")
    incident = db.crash(*corpus.command("handler_execs"), rules=[corpus.pack])
    check(corpus, Case("handler_execs", STALE, "retire_session", outcome="exited"), incident)
    assert (incident["handler"]["ended"], incident["handler"]["exit_status"]) == ("exec", None)


def test_an_exec_after_a_recovered_fault_is_no_crash(db, corpus):
    result = db.run(*corpus.command("exec_after_a_recovered_fault"))
    assert (result.returncode, db.incidents()) == (0, [])


@pytest.mark.parametrize("program", ["run_after_free", "failed_assertion"])
@pytest.mark.parametrize("wrapper", ["timeout 60", "unshare --fork", "timeout 60 unshare --fork"])
def test_a_wrapper_that_passes_the_signal_on_has_not_crashed(db, corpus, wrapper, program):
    result = db.run(*wrapper.split(), *corpus.command(program))
    [incident] = db.incidents()
    assert incident["comm"] == "corpus"
    assert result.returncode == 128 + signal.Signals[incident["signal"]]


def test_a_parent_that_aborts_after_its_child_has_crashed_too(db, corpus):
    db.run(*corpus.command("abort_after_a_child_aborts"))
    assert len({incident["pid"] for incident in db.incidents()}) == 2


def test_signatures_group_one_bug_and_part_different_ones(db, corpus):
    def signature(program, allocator="glibc"):
        return db.crash(*corpus.command(program, allocator), rules=[corpus.pack])["signature"]

    first = signature("run_after_free")
    assert signature("run_after_free") == first == signature("run_after_free", "jemalloc")
    others = [signature(program) for program in
              ("run_after_expiry", "free_twice", "plain_null", "exit_handler_reads_null",
               "failed_assertion", "plain_double_free")]
    assert len({first, *others}) == 1 + len(others)
