"""Verdicts that rest on reading machine code, across compilers. Expectations are model-labelled."""

import subprocess
from pathlib import Path

import pytest

STALE = "use-after-destroy"
NULL = "null-dereference"
BUILDS = {"gcc": ["g++", "-O2", "-g"], "clang-stripped": ["clang++", "-O3", "-s"]}
VERDICTS = {
    "tail_call_through_table": STALE,
    "call_through_table": STALE,
    "tail_call_into_libc": STALE,
    "deep_inside_libc": STALE,
    "lock_through_member": STALE,
    "through_a_variable": STALE,
    "through_a_local_holder": STALE,
    "through_a_vector": STALE,
    "result_of_a_stale_getter": STALE,
    "after_a_smart_pointer": STALE,
    "retired_by_its_callback": STALE,
    "next_task_from_the_same_place": STALE,
    "retired_again_by_its_callback": "double-destroy",
    "read_before_the_destroy": NULL,
    "passed_beside_the_bad_pointer": NULL,
    "printed_beside_the_bad_pointer": NULL,
    "holder_has_a_dead_member": NULL,
    "assertion_holding_a_dead_pointer": "abort",
    "call_left_by_an_exception": NULL,
    "call_left_by_longjmp": NULL,
    "unrelated_task_from_the_same_place": NULL,
    "fresh_block_at_the_old_address": NULL,
    "one_huge_frame": "stack-overflow",
    "smashed_return_address": "unknown",
    "handler_jumps_to_a_dead_static": "exit-order",
    "worker_outlives_a_static": "exit-order",
    "handler_breaks_a_live_static": NULL,
}


@pytest.fixture(scope="module", params=BUILDS)
def executable(request, corpus):
    output = corpus.folder / f"evidence-{request.param}"
    source = Path(__file__).parent / "programs" / "evidence.cpp"
    subprocess.run([*BUILDS[request.param], "-fno-stack-protector", "-pthread", "-o", output,
                    source, f"-L{corpus.folder}", "-lkit", "-Wl,-rpath,$ORIGIN"], check=True)
    return output


@pytest.mark.parametrize("program", VERDICTS)
def test_verdict(db, corpus, executable, program):
    incident = db.crash(executable, program, rules=[corpus.pack])
    assert incident["verdict"]["kind"] == VERDICTS[program], incident["verdict"]
    if VERDICTS[program] == STALE:
        assert incident["suspects"][0]["object"] == "session"
