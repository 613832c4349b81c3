"""The database from outside: by hand, from an earlier release, and without write access."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from harness import OBSCTL, PATIENCE, ROOT, Database
from reports import sample, store_add, stored

NOBODY = 65534
READERS = 64123  # a group that needs no name


def by_hand(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def test_a_version_1_database_is_read_and_carried_forward(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    with closing(sqlite3.connect(old / "obsd.db")) as connection:
        connection.executescript((ROOT / "tests/data/database-1.sql").read_text())
    second, first = stored(old, sample()).incidents()
    assert (first["id"], second["id"], first["seen"]["count"]) == (1, 2, 2)
    assert first["suspects"][0]["events"][2]["stack"][0]["function"] == "model_free"

    # If this fails, a released step was edited: put the change in a step of its own.
    stored(new)
    shape = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert by_hand(old / "obsd.db", shape) == by_hand(new / "obsd.db", shape)


def test_the_manual_names_every_table_and_its_queries_work(tmp_path):
    db = stored(tmp_path, sample())
    manual = (ROOT / "docs/storage.md").read_text()
    tables = by_hand(db.path, "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    for (name,) in tables:
        assert name == "sqlite_sequence" or f"`{name}`" in manual
    queries = re.search("```sql\n(.*?);\n```", manual, re.DOTALL)[1].split(";")
    answers = [by_hand(db.path, query) for query in queries]
    assert all(answers) and "model_free" in str(answers)


@pytest.fixture
def folder():
    """Unlike tmp_path, another user can reach it."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        shutil.copy(OBSCTL, name)
        yield Path(name)


def list_without_write_access(folder):
    """As a member of the database's group, or, when we are not root, with the write bits off."""
    user = {"user": NOBODY, "group": READERS, "extra_groups": []} if os.geteuid() == 0 else {}
    for path in [] if user else [folder, *folder.iterdir()]:
        path.chmod(path.stat().st_mode & ~0o222)
    before = sorted(folder.iterdir())
    result = subprocess.run([folder / "obsctl", "list", "--json", "--db", folder / "obsd.db"],
                            capture_output=True, text=True, timeout=PATIENCE, check=False, **user)
    assert result.returncode == 0 and sorted(folder.iterdir()) == before, result.stderr
    return [report["id"] for report in json.loads(result.stdout)]


@pytest.mark.parametrize("writer", ["running", "stopped", "killed", "killed in its first write",
                                    "followed by the sqlite3 shell"])
def test_reading_needs_no_write_access(folder, writer):
    db = stored(folder, sample())
    if os.geteuid() == 0:
        os.chown(db.path, -1, READERS)
    with subprocess.Popen([store_add(), db.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        print(json.dumps(sample()), file=process.stdin, flush=True)
        assert process.stdout.readline() == "2\n"
        if writer.startswith("killed"):
            process.kill()
        if writer != "running":
            process.stdin.close()
            process.wait(PATIENCE)
        if writer.endswith("first write"):
            os.truncate(f"{db.path}-wal", 32)
        if writer.endswith("shell"):
            by_hand(db.path, "SELECT * FROM incidents")
        assert list_without_write_access(folder) == ([1] if writer.endswith("write") else [2, 1])


def test_observers_that_start_together_share_a_new_database(tmp_path):
    writers = [subprocess.Popen([store_add(), tmp_path / "obsd.db"], stdin=subprocess.DEVNULL)
               for _ in range(8)]
    assert [writer.wait(PATIENCE) for writer in writers] == [0] * 8
    assert len(stored(tmp_path, sample()).incidents()) == 1
    assert not list(tmp_path.glob("*damaged*"))


def test_a_file_whose_tables_are_not_yet_made_has_no_incidents(tmp_path):
    (tmp_path / "obsd.db").touch()
    assert Database(tmp_path / "obsd.db").incidents() == []
    assert (tmp_path / "obsd.db").read_bytes() == b""
