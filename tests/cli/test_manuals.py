"""The man pages and both shells' completion agree with what --help says."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest
from harness import BUILD, PATIENCE, ROOT, obsctl, require

PACKAGING = ROOT / "packaging"
ENVIRONMENT = {**os.environ, "PATH": f"{BUILD}:{os.environ['PATH']}", "TERM": "dumb"}


def help_of(command):
    program, *words = command.split()
    return subprocess.run([BUILD / program, *words, "--help"], check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def listed_commands(command):
    block = re.search(r"^Commands:\n(.*?)^$", help_of(command), re.M | re.S)
    return set(re.findall(r"^  ([a-z]+) ", block[1], re.M)) if block else set()


def listed_options(command):
    heads = re.findall(r"^ +(-\S+(?: \S+)*)", help_of(command), re.M)
    return {option for head in heads for option in re.findall(r"(?<!\S)--[a-z-]+", head)}


@pytest.fixture(scope="module")
def commands():
    """Every command line that takes options."""
    verbs = [f"obsctl {verb}" for verb in listed_commands("obsctl") - {"rules"}]
    verbs += [f"obsctl rules {verb}" for verb in listed_commands("obsctl rules")]
    assert {"obsctl query", "obsctl rules check"} <= set(verbs)
    return ["obsd", *sorted(verbs)]


def bash(line, folder):
    words = line.split(" ")
    script = f"""source {PACKAGING}/completion/obsctl.bash
                 COMP_WORDS=("$@") COMP_CWORD={len(words) - 1}
                 _obsctl "$1"; echo "${{COMPREPLY[@]}}" """
    return set(subprocess.run(["bash", "-c", script, "-", *words], env=ENVIRONMENT, cwd=folder,
                              check=True, text=True, stdout=subprocess.PIPE).stdout.split())


def zsh(line, folder):
    """Presses Tab in a real zsh, which is made to print each match that it is given."""
    require(shutil.which("zsh"), "zsh is not installed")
    shutil.copy(PACKAGING / "completion/obsctl.zsh", folder / "_obsctl")
    (folder / ".zshrc").write_text("""
        fpath=($PWD $fpath); autoload -U compinit; compinit -u
        compadd() {
            [[ ${@[1,(i)(-|--)]} == *-[OAD]\\ * ]] && { builtin compadd "$@"; return }
            local -a found; builtin compadd -O found "$@"; print -l '' MATCH:$^found
            builtin compadd "$@"
        }
        finish() { print '\\nFINISHED' }; comppostfuncs=(finish)
        bindkey -e; print READY""")
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(["zsh", "-d", "-i"], stdin=theirs, stdout=theirs, stderr=theirs,
                             cwd=folder, env={**ENVIRONMENT, "ZDOTDIR": str(folder)},
                             start_new_session=True)

    def read_until(marker):
        seen = b""
        while marker not in seen:
            assert select.select([ours], [], [], PATIENCE)[0], seen
            seen += os.read(ours, 65536)
        return seen.decode()

    try:
        read_until(b"READY")
        os.write(ours, f"{line}\t".encode())
        return set(re.findall(r"^MATCH:(\S+)", read_until(b"FINISHED"), re.M))
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
        os.close(theirs)


@pytest.fixture(params=[bash, zsh])
def complete(request, tmp_path):
    (tmp_path / "crashes.db").touch()
    return lambda line: request.param(line, tmp_path)


def test_commands_complete(complete):
    assert complete("obsctl ") == listed_commands("obsctl")
    assert complete("obsctl qu") == {"query"}
    assert complete("obsctl rules ") == listed_commands("obsctl rules")


def test_options_complete(complete, commands):
    for command in commands:
        assert complete(f"{command} --") == listed_options(command) | {"--help"}, command


def test_values_complete(complete):
    assert complete("obsctl list --db cra") == {"crashes.db"}
    assert complete("obsctl run --db x.db -- obsct") == {"obsctl"}


@pytest.mark.parametrize("verb, option", [("list", "--verdict"), ("export", "--format")])
def test_fixed_values_are_those_that_obsctl_takes(complete, verb, option):
    taken = re.search(r"there are: ([^)]*)", obsctl(verb, option, "?" * 30).stderr)[1]
    assert complete(f"obsctl {verb} {option} ") == set(taken.split(", "))


@pytest.mark.parametrize("page", ["obsctl.1", "obsd.8"])
def test_a_man_page_has_every_command_and_option_and_no_other(commands, page):
    text = (PACKAGING / "man" / page).read_text().replace("\\-", "-")
    tags = " ".join(re.findall(r"^\.T[PQ]\n(.*)", text, re.M))
    own = [command for command in commands if page.startswith(command.split()[0])]
    common = {"--help", "--version"}
    assert set(re.findall(r"--[a-z][a-z-]*", tags)) | common == common.union(
        *map(listed_options, own))
    for command in own:
        assert command == "obsd" or re.search(rf'^\.SS "{command}\b', text, re.M), command
