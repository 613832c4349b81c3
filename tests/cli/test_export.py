"""obsctl export. tests/export/test_page.py opens the HTML in a browser."""

import csv
import io
import json
import re
import select
import subprocess

import jsonschema
import pytest
from harness import OBSCTL, PATIENCE
from markdown_it import MarkdownIt
from reports import FORMATS, SCHEMA, frame, sample, stored, validate, verdict, with_name_everywhere

NAMES = ["a\"b',c;=d\r\ne", "</script><img src=x onerror=alert(1)><!--", "\x1b[2J\x9b\x7f\u202e",
         "```\n# [x](http://x) **b** _i_ &lt;", "=cmd|' /C calc'!A0", " @SUM(1)", "1. %s%n\\"]
STEERING = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def printable(name):
    return re.sub("[\x00-\x1f\x7f-\x9f\u202e]",
                  lambda found: "".join(f"\\x{byte:02x}" for byte in found[0].encode()), name)


def export(db, name, *flags):
    """Decodes strictly, and leaves line ends as they are."""
    return subprocess.run([OBSCTL, "export", "--db", db.path, "--format", name, *flags],
                          stdout=subprocess.PIPE, timeout=PATIENCE, check=True).stdout.decode()


def test_json_lines_fit_the_schema(tmp_path):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    db = stored(tmp_path, sample(), sample())
    assert [json.loads(line) for line in export(db, "jsonl").splitlines()] == db.incidents()
    for flags in [], ["--redact"]:
        validate(json.loads(export(db, "jsonl", "-1", *flags)))
    with pytest.raises(jsonschema.ValidationError):
        validate(sample(fault_address=24))


def test_csv_names_the_culprit(tmp_path):
    [row] = csv.DictReader(io.StringIO(export(stored(tmp_path, sample()), "csv")))
    assert (row["id"], row["verdict"], row["container"]) == ("1", "use-after-destroy", "")
    assert (row["destroyed_by"], row["destroyed_at"]) == ("model_free", "src/model.c:171")


@pytest.fixture(params=NAMES, ids=range(len(NAMES)))
def named(request, tmp_path):
    return request.param, stored(tmp_path, with_name_everywhere(request.param))


def test_a_name_stays_text_in_json_and_on_a_terminal(named):
    name, db = named
    assert json.loads(export(db, "jsonl"))["comm"] == name
    assert printable(name) in db.obsctl("query").stdout
    assert db.obsctl("list").stdout.count("\n") == 2
    for text in db.obsctl("query").stdout, db.obsctl("list").stdout, export(db, "jsonl"):
        assert not STEERING.search(text)


def test_a_name_stays_text_in_a_spreadsheet(named):
    name, db = named
    text = export(db, "csv")
    [row] = csv.DictReader(io.StringIO(text))
    assert row["comm"].replace("'", "") == printable(name).replace("'", "")
    for delimiter in ",;":
        for cells in csv.reader(io.StringIO(text), delimiter=delimiter):
            assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_a_name_stays_text_in_markdown(named):
    name, db = named
    blocks = MarkdownIt("commonmark").parse(export(db, "markdown"))
    spans = [span for block in blocks for span in block.children or []]
    kinds = [token.type for token in blocks + spans]
    assert [kinds.count(kind) for kind in ("heading_open", "strong_open", "fence")] == [1, 1, 1]
    assert {kind.split("_")[0] for kind in kinds} == {
        "heading", "paragraph", "inline", "text", "strong", "fence"}
    assert printable(name).strip() in [span.content.replace("\u2060", "") for span in spans]


def test_a_name_stays_data_in_html(named):
    name, db = named
    page = export(db, "html")
    data = re.search('<script id="reports"[^>]*>([^<]*)</script>', page)[1]
    assert json.loads(data)["report"]["comm"] == name and not STEERING.search(page)


@pytest.mark.parametrize("name", FORMATS)
def test_redaction_reaches_every_string(tmp_path, name):
    said = "alice at gpu-17 cannot open /home/alice/plans/w.bin with hunter2"
    db = stored(tmp_path, sample(
        exe="/home/alice/plans/serve", command_line=["serve", "--key=hunter2"], abort_message=said,
        backtrace=[frame("load", "/scratch/plans/libx.so", "/home/alice/plans/load.c", 9)],
        verdict=verdict("abort", f"It aborted: {said}")))
    secrets = ["alice", "gpu-17", "plans", "hunter2"]
    assert all(secret in export(db, name) for secret in secrets)
    redacted = export(db, name, "--redact")
    assert "load.c" in redacted and not [secret for secret in secrets if secret in redacted]


def test_output_file(tmp_path):
    db = stored(tmp_path, sample())
    file = tmp_path / "report.md"
    assert db.obsctl("export", "-o", file).stdout == ""
    assert file.read_text() == export(db, "markdown")
    assert db.obsctl("export", "-o", file, "--db", tmp_path / "typo.db").returncode == 2
    assert file.read_text() == export(db, "markdown")
    for target in db.path, tmp_path / "no/folder", "/dev/full":
        result = db.obsctl("export", "--format", "csv", "-o", target)
        assert result.returncode == 2 and str(target) in result.stderr
    assert db.obsctl("export", "--format", "jsonl", "--pid", 9).returncode == 1


def test_follow_streams_each_match_once_and_outlives_the_database(tmp_path):
    db = stored(tmp_path, sample(pid=1), sample(pid=2))
    command = [OBSCTL, "export", "--db", db.path, "--format=jsonl", "--follow", "--unit=redis"]
    follower = subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0)

    def next_pid():
        assert select.select([follower.stdout], [], [], PATIENCE)[0]
        return json.loads(follower.stdout.readline())["pid"]

    try:
        assert (next_pid(), next_pid()) == (1, 2)
        stored(tmp_path, sample(pid=3, unit=None), sample(pid=4, time="2020-01-01T00:00:00Z"))
        assert next_pid() == 4
        db.path.unlink()
        stored(tmp_path, sample(pid=5))
        assert next_pid() == 5
        follower.stdout.close()
        follower.wait(PATIENCE)
    finally:
        follower.kill()
