"""obsctl symbolize, on the sample incident with the frames of a really stripped program."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness import OBSCTL, ROOT, compile_to, functions, obsctl, require, wait_for

SOURCE = Path(__file__).parent / "programs/stripped.c"
BASE = 0x55d0c0de0000
NAMES = ["release_model", "finish_batch"]


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def symbols(tmp_path_factory):
    """A folder with a stripped program, its debug file under another name, and a stranger."""
    folder = tmp_path_factory.mktemp("symbols")
    (folder / "v1/deep").mkdir(parents=True)
    program = compile_to(folder / "app", SOURCE, "-fPIE", "-pie", "-Wl,--build-id")
    output_of("objcopy", "--only-keep-debug", program, folder / "v1/deep/anything.bin")
    output_of("strip", program)
    compile_to(folder / "v1/app", SOURCE, "-O0", "-Wl,--build-id")
    (folder / "notes.txt").write_text("no ELF file")
    (folder / "v1/loop").symlink_to(folder)
    return folder


@pytest.fixture
def incident(symbols):
    offset = int(output_of(symbols / "app"), 16)
    build_id = re.search(r"Build ID: (\w+)", output_of("readelf", "-n", symbols / "app"))[1]
    frame = {"address": hex(BASE + offset), "function": None, "module": "/srv/app",
             "offset": hex(offset), "file": None, "line": None, "inlined": False,
             "return_address": True}
    report = json.loads((ROOT / "tests/data/incident.json").read_text())
    report["modules"][0].update(path="/srv/app", build_id=build_id, base=hex(BASE))
    report["backtrace"] = [frame]
    report["suspects"][0]["events"][2]["stack"] = [frame]
    return report


@pytest.fixture
def listener():
    """A port on loopback that answers nobody until it is told to listen."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


def url_of(bound):
    return f"http://127.0.0.1:{bound.getsockname()[1]}"


def symbolize(text, *flags):
    return obsctl("symbolize", "-", "--json", *flags, input=text)


def named(report, *flags):
    result = symbolize(json.dumps(report), *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)[0]


def test_a_folder_gives_names_lines_and_inlined_frames(incident, symbols):
    report = named(incident, "--debug-dir", symbols)

    inner, outer = report["backtrace"]
    assert functions([inner, outer]) == NAMES
    assert (inner["inlined"], outer["inlined"]) == (True, False)
    assert "the call" in Path(inner["file"]).read_text().splitlines()[inner["line"] - 1]
    assert named(report, "--debug-dir", symbols) == report

    incident["backtrace"] = incident["suspects"][0]["events"][2]["stack"] = [inner, outer]
    assert report == incident


def test_the_text_report_shows_the_names(incident, symbols, tmp_path):
    (tmp_path / "incident.json").write_text(json.dumps(incident))
    result = obsctl("symbolize", tmp_path / "incident.json", "--debug-dir", symbols)

    assert "release_model" in result.stdout and "stripped.c:" in result.stdout


def test_another_build_is_never_used(incident, symbols, tmp_path):
    shutil.copy(symbols / "v1/app", tmp_path)
    result = symbolize(json.dumps(incident), "--debug-dir", tmp_path)

    assert json.loads(result.stdout) == [incident]
    assert f"/srv/app, build id {incident['modules'][0]['build_id']}" in result.stderr


@pytest.mark.parametrize("layout", ["{0}\n{0}\n", "\ufeff{0}\r\n\r\n{0}", "[{0},\n{0}]"])
def test_json_and_json_lines_give_the_same(incident, symbols, layout):
    result = symbolize(layout.format(json.dumps(incident)), "--debug-dir", symbols)

    assert [functions(one["backtrace"]) for one in json.loads(result.stdout)] == [NAMES, NAMES]


@pytest.mark.parametrize("second, cause", [('{"id": 7,', "not JSON"), ('{"id": 7}', "not a whole")])
def test_bad_input_names_its_line(incident, symbols, second, cause):
    result = symbolize(f"{json.dumps(incident)}\n\n{second}", "--debug-dir", symbols)

    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith(f"obsctl: standard input:3: {cause}")


def test_frames_of_the_wrong_shape_are_left_alone(incident, symbols):
    incident["backtrace"] = [None, 7, {}, {"module": "/srv/app", "offset": "banana"}]
    incident["modules"] += [None, {"path": "/srv/app", "build_id": "../../etc/passwd"}]

    assert named(incident, "--debug-dir", symbols)["backtrace"] == incident["backtrace"]


@pytest.mark.parametrize("flags, cause", [
    ([], "--debug-dir DIR or --debuginfod URL"),
    (["--debug-dir", "/nonexistent"], "cannot read the folder /nonexistent"),
    (["--debuginfod", "nonsense"], "not an http:// or https:// URL"),
    (["--debug-dir", ".", "--pid", "7"], "not both"),
])
def test_wrong_arguments_get_one_line(flags, cause):
    result = symbolize("", *flags)

    assert result.returncode == 2
    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_no_reports_is_no_match(symbols):
    result = symbolize("\n", "--debug-dir", symbols)

    assert (result.returncode, result.stdout) == (1, "[]\n")


def test_no_server_is_asked_unless_it_is_named(incident, tmp_path, listener, monkeypatch):
    listener.listen()
    listener.setblocking(False)
    monkeypatch.setenv("DEBUGINFOD_URLS", url_of(listener))

    assert named(incident, "--debug-dir", tmp_path) == incident
    with pytest.raises(BlockingIOError):
        listener.accept()


def test_a_server_that_is_down_is_an_error(incident, listener):
    require(shutil.which("debuginfod"), "debuginfod is not installed; `make test` installs it")
    result = symbolize(json.dumps(incident), "--debuginfod", url_of(listener))

    assert result.returncode == 2
    assert "no debuginfod server answered" in result.stderr


@pytest.fixture
def beside_debuginfod(symbols, tmp_path, monkeypatch):
    """A prefix for commands. debuginfod listens everywhere, so it gets a network of its own."""
    require(shutil.which("debuginfod"), "debuginfod is not installed; `make test` installs it")
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    user = ["--map-root-user"] if os.geteuid() else []
    script = 'PATH=$PATH:/sbin; ip link set lo up && echo up && exec debuginfod -F "$@" >/dev/null'
    command = ["unshare", *user, "--net", "sh", "-c", script, "sh",
               "-d", tmp_path / "index", symbols / "v1/deep"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            require(server.stdout.readline(), "cannot make a network namespace")
            yield ["nsenter", f"--target={server.pid}", "--net",
                   *(["--user", "--preserve-credentials"] if user else [])]
        finally:
            server.kill()


def test_a_real_debuginfod_gives_the_same(incident, symbols, beside_debuginfod, tmp_path):
    command = [*beside_debuginfod, OBSCTL, "symbolize", "-", "--json",
               "--debuginfod", "http://127.0.0.1:8002"]

    def once_indexed():
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)  # it remembers a miss
        result = subprocess.run(command, input=json.dumps(incident), capture_output=True,
                                text=True, check=False)
        return "release_model" in result.stdout and json.loads(result.stdout)

    assert wait_for(once_indexed, "debuginfod") == [named(incident, "--debug-dir", symbols)]
