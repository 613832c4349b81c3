"""Made-up incidents in a real database, for tests of what reads one, and the incidents' schema."""

import atexit
import functools
import json
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import jsonschema
from harness import BUILD, PATIENCE, ROOT, Database, compile_to

SCHEMA = json.loads((ROOT / "docs/incident.schema.json").read_text())
FORMATS = ["jsonl", "csv", "markdown", "html"]


def closed(schema):
    """The published schema allows new keys; ours must all be described in it."""
    if not isinstance(schema, dict):
        return schema
    strict = {key: closed(value) for key, value in schema.items()}
    return {**strict, "additionalProperties": False} if "properties" in schema else strict


validate = jsonschema.Draft202012Validator(closed(SCHEMA)).validate


def sample(**changes):
    report = json.loads((ROOT / "tests/data/incident.json").read_text())
    return {**report, "uuid": uuid.uuid4().hex, **changes}


def verdict(kind, summary):
    return {"kind": kind, "confidence": "high", "basis": "observed", "summary": summary}


def frame(function, module="/usr/bin/redis-server", file=None, line=None):
    return {"address": "0x1000", "function": function, "module": module, "offset": "0x10",
            "file": file, "line": line}


def event(kind, time, tid=4230, **more):
    """`time` is the seconds of the sample's minute, whose fault is at 09.5."""
    return {"event": kind, "symbol": f"lib_{kind}", "time": f"2026-04-14T03:12:{time}Z", "tid": tid,
            "count": 1, "stack": [frame(f"calls_{kind}")], **more}


def with_name_everywhere(name):
    """A report in which every string that a process controls is `name`."""
    report = sample(comm=name, thread_name=name, exe=name, command_line=[name], unit=name,
                    container=name, abort_message=name, verdict=verdict("use-after-destroy", name),
                    backtrace=[frame(name, name, name, 1)])
    report["threads"][1]["name"] = name
    report["suspects"][0]["events"][2]["stack"] = report["backtrace"]
    return report


@functools.lru_cache(maxsize=None)
def store_add():
    folder = Path(tempfile.mkdtemp(prefix="obsd-test-"))
    atexit.register(shutil.rmtree, folder)
    return compile_to(folder / "store_add", ROOT / "tests/cli/programs/store_add.c", f"-I{ROOT}",
                      BUILD / "libobsd.a", "-lsqlite3", "-ljansson", "-lm")


def stored(folder, *reports):
    """Adds the reports to the database in `folder`, and returns that."""
    db = Database(folder / "obsd.db")
    subprocess.run([store_add(), db.path], input="".join(json.dumps(r) + "\n" for r in reports),
                   text=True, stdout=subprocess.DEVNULL, timeout=PATIENCE, check=True)
    return db
