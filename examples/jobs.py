"""Follow the pages of docs/jobs as their reader does, for the tests and for the pictures."""

import re
import shlex
from pathlib import Path

from ifsce.cli.main import main

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "examples" / "samples"
# What each page has its reader type on the Classes tab, by class number, at its last `ifsce review`.
NAMES = {
    "cover": ["plant", "soil"],
    "disease": ["card", "healthy", "lesion"],
    "pots": ["soil", "plant"],
    "counting": [],
    "slide": ["stained", "unstained"],
    "orthomosaic": ["crop", "soil"],
}
IGNORED = "card"


def blocks(page):
    """The language and the text of each block of code."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def calls(script):
    """The arguments of each `ifsce` command."""
    lines = (shlex.split(line, comments=True) for line in script.replace("\\\n", " ").splitlines())
    return [words[1:] for words in lines if words[:1] == ["ifsce"]]


def perform(arguments):
    """`review` is passed over, since it waits for a person."""
    if arguments[0] != "review":
        assert main([*arguments, *["--workers", "0"] * (arguments[0] == "run")]) == 0


def follow(job):
    """Run a page's commands in the current folder. Returns its last run's arguments and OUT."""
    commands = [each for _, script in blocks(ROOT / "docs" / "jobs" / f"{job}.md") for each in calls(script)]
    for arguments in commands:
        perform(arguments)
    run = [arguments for arguments in commands if arguments[0] == "run"][-1]
    return run, Path(run[run.index("--out") + 1])
