"""The Salus reference crash, reduced: a shared_ptr that was moved from before it was copied."""

import subprocess
from pathlib import Path

from harness import compile_to, functions

HERE = Path(__file__).parent


def test_the_report_shows_where_the_sender_became_null(db, tmp_path):
    salus = compile_to(tmp_path / "salus", HERE / "programs/salus.cpp", "-std=c++14",
                       "-fstrong-eval-order=none")
    incident = db.crash(salus, rules=[HERE / "salus.yaml"])
    assert incident["verdict"]["kind"] == "null-handle"
    assert "TFRunTask::prepare" in functions(incident["backtrace"])

    # The sender was made, and the very next call was given NULL in its place.
    report = db.obsctl("query").stdout
    source = (HERE / "programs/salus.cpp").read_text().splitlines()
    line = next(n for n, text in enumerate(source, 1) if "core.dispatch(sender)" in text)
    assert "RpcServerCore::dispatch" in report and f"salus.cpp:{line}" in report, report
    assert "SenderImpl::SenderImpl" in report and "TFRunTask::TFRunTask" in report, report


def test_cxx17_orders_the_same_source_safely(tmp_path):
    salus = compile_to(tmp_path / "salus", HERE / "programs/salus.cpp", "-std=c++17")
    assert subprocess.run([salus], check=False).returncode == 0
