"""Verdicts that rest on reading machine code, across compilers. Expectations are model-labelled."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import OBSCTL, wait_for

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
    "result_of_an_unprobed_getter": STALE,
    "callback_jumps_to_a_bad_lock": NULL,
    "read_before_the_destroy": NULL,
    "accessor_called_before_the_destroy": NULL,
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
    "far_along_a_vector": STALE,
    "second_argument_of_an_accessor": STALE,
    "fresh_mapping_at_the_old_address": "unknown",
    "overrun_into_a_dead_neighbour": "unknown",
}
EXIT_VERDICTS = {
    "handler_reads_through_a_unique_ptr": "exit-order",
    "handler_reads_through_a_shared_ptr": "exit-order",
    "handler_breaks_a_live_unique_ptr": NULL,
    "handler_jumps_to_a_dead_static": "exit-order",
    "handler_reads_through_an_accessor": "exit-order",
    "worker_outlives_a_static": "exit-order",
    "destructor_uses_its_later_twin": "exit-order",
    "destructor_breaks_on_its_earlier_twin": NULL,
    "handler_breaks_a_live_static": NULL,
}


def build(corpus, name, compiler):
    output = corpus.folder / f"{name}-{compiler}"
    source = Path(__file__).parent / "programs" / f"{name}.cpp"
    subprocess.run([*BUILDS[compiler], "-fno-stack-protector", "-pthread", "-o", output,
                    source, f"-L{corpus.folder}", "-lkit", "-Wl,-rpath,$ORIGIN"], check=True)
    return output


@pytest.fixture(scope="module", params=BUILDS)
def executable(request, corpus):
    return build(corpus, "evidence", request.param)


@pytest.fixture(scope="module", params=BUILDS)
def exits(request, corpus):
    return build(corpus, "exits", request.param)


@pytest.mark.parametrize("program", VERDICTS)
def test_verdict(db, corpus, executable, program):
    incident = db.crash(executable, program, rules=[corpus.pack])
    assert incident["verdict"]["kind"] == VERDICTS[program], incident["verdict"]
    if VERDICTS[program] == STALE:
        assert incident["suspects"][0]["object"] == "session"


@pytest.mark.parametrize("program", EXIT_VERDICTS)
def test_verdict_during_exit(db, exits, program):
    verdict = db.crash(exits, program)["verdict"]
    assert verdict["kind"] == EXIT_VERDICTS[program], verdict


def test_a_process_stuck_in_exit_names_the_static(db, cgroup, exits):
    cgroup.spawn(OBSCTL, "run", "--db", db.path, "--", exits, "stuck_on_a_dead_static")

    def is_explained():
        status = db.obsctl("status", "--json")
        observers = json.loads(status.stdout)["observers"] if status.returncode == 0 else []
        for process in observers[0]["processes"] if observers else []:
            db.obsctl("snapshot", "--pid", process["pid"])
        return observers and db.incidents("--verdict", "exit-order")

    assert wait_for(is_explained, "a snapshot during exit")[0]["outcome"] == "snapshot"


def test_replay_gives_the_stored_report_wherever_the_files_are(db, corpus, executable, tmp_path):
    incident = db.crash(executable, "through_a_variable", rules=[corpus.pack])
    replayed = db.json("replay", "--id", incident["id"])
    assert replayed == {key: value for key, value in incident.items() if key not in ("id", "seen")}

    root = tmp_path / "root"
    root.mkdir()
    assert db.json("replay", "-1", "--root", root)["verdict"]["kind"] == NULL
    for module in incident["modules"]:
        copy = root / module["path"].lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(module["path"], copy)
    assert db.json("replay", "-1", "--root", root)["verdict"] == incident["verdict"]
