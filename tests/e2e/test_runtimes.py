"""Faults that a program recovers from are no incidents, and cannot hide the one that is."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import functions, require


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    require(shutil.which("javac"), "no JDK is installed")
    folder = tmp_path_factory.mktemp("java")
    source = Path(__file__).parent / "programs/Faults.java"
    subprocess.run(["javac", "-nowarn", "-d", folder, source], check=True, capture_output=True)
    # The interpreter never learns to check for null without faulting.
    return ["java", "-Xint", "-XX:-UsePerfData", f"-XX:ErrorFile={folder}/error-%p.log", "-cp",
            folder, "Faults"]


def test_a_jvm_that_faults_all_the_time_has_no_incident(db, java):
    assert db.run(*java, flags=["--hang-timeout", "500ms"]).returncode == 0
    assert db.incidents() == []


def test_a_real_crash_among_them_is_the_incident(db, java):
    incident = db.crash(*java, "crash")
    assert (incident["signal"], incident["fault_address"]) == ("SIGSEGV", "0x40")
    assert incident["handler"]["signal"] == "SIGABRT"
    assert incident["coverage"]["recovered_faults"] >= 20000


def test_faults_left_by_siglongjmp_are_counted(db, widgets):
    incident = widgets.crash(db, "recover=30000", "null")
    assert functions(incident["backtrace"])[0] == "null_it" and incident["handler"] is None
    assert incident["coverage"]["recovered_faults"] == 30000


def test_an_exit_after_recovering_is_no_incident(db, widgets):
    assert db.run(widgets.program, "recover=1", "unknown-command").returncode == 106
    assert db.incidents() == []
