import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress
from dataclasses import fields

import pytest

from ifsce.cli.main import main
from ifsce.settings import RunSettings
from tests.scenes import COMMAND, command


def test_run_then_status(photos, out):
    done = command("run", photos, "--out", out, "-k", 3, "--workers", 0)
    assert done.returncode == 0
    assert "5 ok (5 segmented, 0 reused)" in done.stdout
    assert str(out) in done.stdout
    assert "Segmenting: 0 of 5 images" in done.stderr
    status = command("status", out)
    assert (status.returncode, status.stdout.split(";")[0]) == (0, "Finished")
    assert "5 of 5 images done" in status.stdout


def test_failures_are_named_safely_and_exit_with_1(photos, out, capsys):
    (photos / "\x1b[31mred.png").write_text("no image")
    for arguments in (["run", photos, "--out", out, "--workers", 0], ["status", out]):
        assert main(list(map(str, arguments))) == 1
        shown = capsys.readouterr().out
        assert "5 ok, 1 failed" in shown
        assert "\\x1b[31mred.png: " in shown


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["-k", "0"], "k must be"),
        (["-k", "2.5"], "k must be"),
        (["--fuzzifiers", "1,2"], "fuzzifiers must be"),
        (["--method", "ifcse"], "ifsce-paper"),
        (["--threshold", "nan"], "threshold must be"),
        (["--treshold", "5"], "no flag --treshold; did you mean --threshold?"),
        (["--k=3"], "did you mean -k?"),
        (["--xyzzy"], "`ifsce run --help`"),
        (["truth"], "'truth' has no place"),
        (["--ignore-color", "white", "--ignore-color", "black"], "only once"),
    ],
)
def test_a_wrong_call_gets_one_line_and_writes_nothing(photos, out, capsys, arguments, named):
    assert main(["run", str(photos), "--out", str(out), *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert named in line
    assert not out.exists()


def test_wrong_paths(photos, out, capsys):
    assert main(["run", str(photos / "gone"), "--out", str(out)]) == 2
    assert main(["run", str(photos), "--out", str(photos / "000.png")]) == 2
    assert main(["status", str(photos)]) == 2
    lines = capsys.readouterr().err.splitlines()
    assert [str(photos) in line for line in lines] == [True] * 3
    assert not out.exists()


def test_help_names_every_setting_and_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "run", "--help"], capture_output=True
    )
    assert all(f"-{field.name.replace('_', '-')}".encode() in done.stdout for field in fields(RunSettings))
    assert b"ifsce.settings" in done.stderr
    assert b"numpy" not in done.stderr


def test_a_terminal_gets_a_bar(photos, out):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    subprocess.run([*COMMAND, "run", photos, "--out", out, "--workers", "0"], stderr=theirs, check=True)
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert b"Segmenting:   0%|" in shown
