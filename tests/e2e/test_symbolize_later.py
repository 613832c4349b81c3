"""A stripped program crashes, and its incident is named afterwards."""

import subprocess

from harness import compile_to, functions

SOURCE = """
static inline __attribute__((always_inline)) int weigh(int *model) { return *model * 3; }
static __attribute__((noipa)) int run(int *model) { return weigh(model); }
int main(void) { return run(0) + 1; }
"""


def test_a_stored_incident_is_named_from_a_folder(db, tmp_path):
    (tmp_path / "symbols").mkdir()
    (tmp_path / "app.c").write_text(SOURCE)
    built = compile_to(tmp_path / "symbols/app", tmp_path / "app.c", "-Wl,--build-id")
    subprocess.run(["strip", built, "-o", tmp_path / "app"], check=True)
    stored = db.crash(tmp_path / "app")
    assert functions(stored["backtrace"])[:2] == [None, None]

    (named,) = db.json("symbolize", "--pid", stored["pid"], "--debug-dir", tmp_path / "symbols")

    assert [(frame["function"], frame["line"]) for frame in named["backtrace"][:3]] == [
        ("weigh", 2), ("run", 3), ("main", 4)]
    assert named["signature"] == stored["signature"]
    assert db.incidents() == [stored]
