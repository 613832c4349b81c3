"""Each thing that can be wrong gets one line that says what to do."""

import sqlite3
import subprocess

from harness import OBSCTL, OBSD


def only_line(result):
    assert result.returncode == 2, result.stderr
    [line] = result.stderr.splitlines()
    return line


def run_under(prefix, db, marker):
    return subprocess.run([*prefix, OBSCTL, "run", "--db", db.path, "--", "touch", marker],
                          capture_output=True, text=True, check=False)


def test_no_privileges(db, tmp_path):
    result = run_under(["setpriv", "--bounding-set=-all", "--inh-caps=-all"], db, tmp_path / "ran")
    assert "run as root" in only_line(result)
    assert not (tmp_path / "ran").exists()


def test_no_btf(db, tmp_path):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && "$@"', "sh"]
    assert "CONFIG_DEBUG_INFO_BTF" in only_line(run_under(hide, db, tmp_path / "ran"))


def test_an_unwritable_database(db, tmp_path):
    (tmp_path / "file").touch()
    db.path = tmp_path / "file" / "obsd.db"
    assert str(db.path) in only_line(db.run("true"))


def test_a_newer_database(db):
    db.run("true")
    connection = sqlite3.connect(db.path)
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    assert "newer" in only_line(db.run("true"))


def test_a_folder_that_is_no_cgroup(db, tmp_path):
    result = subprocess.run([OBSD, "--db", db.path, "--cgroup", tmp_path], capture_output=True,
                            text=True, check=False)
    assert "is not a cgroup v2 folder" in only_line(result)


def test_a_bad_flag_value(db):
    assert only_line(db.run("true", flags=["--budget", "lots"])).startswith("obsd: --budget: ")


def test_a_bad_pack_and_a_missing_symbol_do_not_stop_the_rest(db, widgets, tmp_path):
    (tmp_path / "packs").mkdir()
    (tmp_path / "packs/bad.yaml").write_text("pack: bad\nfiles: [x]\nprobse: []\n")
    gone = "  - {symbol: gone, event: use, object: widget, pointer: arg0}\n"
    (tmp_path / "packs/widget.yaml").write_text(widgets.pack.read_text() + gone)
    result = db.run(widgets.program, widgets.load, "create", "free", "use",
                    rules=[tmp_path / "packs"])
    bad, missing = [line for line in result.stderr.splitlines() if line.startswith("obsd: ")]
    assert "bad.yaml:3:" in bad and "gone is not probed" in missing
    [incident] = db.incidents()
    assert incident["verdict"]["kind"] == "use-after-destroy"
    assert [(gap["kind"], gap["symbol"]) for gap in incident["gaps"]] == [("unattached", "gone")]
