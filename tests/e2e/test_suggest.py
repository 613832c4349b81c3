"""From a program with no pack to its object's history, in the steps that a new user takes."""

import pytest
from harness import ROOT, compile_to, events, functions, obsctl


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_a_drafted_pack_explains_a_private_class(db, tmp_path, debug):
    program = compile_to(tmp_path / "server", ROOT / "tests/cli/programs/private_class.cpp", debug)
    (tmp_path / "draft.yaml").write_text(obsctl("rules", "suggest", program).stdout)

    incident = db.crash(program, rules=[tmp_path / "draft.yaml"])

    assert incident["verdict"]["kind"] == "use-after-destroy"
    session = incident["suspects"][0]
    assert session["object"] == "app::Session"
    assert "app::hang_up" in functions(events(session, "destroy")[0]["stack"])
