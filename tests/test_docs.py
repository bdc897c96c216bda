"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import shlex
from dataclasses import fields
from pathlib import Path

import pytest

from ifsce.cli import main as command
from ifsce.cli.options import given_settings
from ifsce.settings import RunSettings
from tests.scenes import collection, save, scene

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def calls(script):
    lines = (shlex.split(line, comments=True) for line in script.replace("\\\n", " ").splitlines())
    return [words[1:] for words in lines if words[:1] == ["ifsce"]]


@pytest.mark.parametrize("name", ["README.md", "docs/first-job.md", "docs/python.md", "docs/classes.md"])
def test_a_page_can_be_followed_from_top_to_bottom(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(collection(tmp_path / "photos", 3) / "leaf.jpg", scene(9))
    collection(tmp_path / "next-season", 1)
    variables, steps = {}, 0
    for language, text in blocks(ROOT / name):
        if language == "python":
            exec(text, variables)
            steps += 1
        for arguments in calls(text) if language == "sh" else ():
            assert command.main([*arguments, *["--workers", "0"] * (arguments[0] == "run")]) == 0
            steps += 1
    assert steps > 1


@every_page
def test_every_example_parses(page, tmp_path):
    for language, text in blocks(page):
        if language == "python":
            compile(text, page.name, "exec")
        elif language == "toml":
            (tmp_path / "settings.toml").write_text(text)
            RunSettings.of({"config": tmp_path / "settings.toml"})
        for arguments in calls(text) if language == "sh" else ():
            RunSettings.of(given_settings(command._parser().parse_args(arguments)) | {"config": None})


def test_the_settings_table_has_every_setting_and_its_default():
    rows = dict(
        re.findall(r"^\| `--?([\w-]+)` \| `?([^|`]*?)`? ?\|", (ROOT / "docs/commands.md").read_text(), re.M)
    )
    listed = {flag.replace("-", "_"): {"": None, "off": False}.get(text, text) for flag, text in rows.items()}
    assert listed.keys() == {"config", *(setting.name for setting in fields(RunSettings))}
    assert RunSettings.of(listed | {"detail": None}) == RunSettings()


@every_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
