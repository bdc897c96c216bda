"""The manual's examples run, its tables are true, its commands parse, and its links lead somewhere."""

import json
import re
import shutil
from dataclasses import fields

import pandas as pd
import pytest

from examples.jobs import IGNORED, NAMES, ROOT, SAMPLES, blocks, calls, follow, perform
from ifsce.cli import main as command
from ifsce.cli.options import given_settings
from ifsce.settings import RunSettings
from tests.scenes import collection, save, scene

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
# The table, class and column that answer each job on a painting, and how near the answer must be.
ANSWERS = {
    "cover": ("areas.csv", "plant", "fraction", {"abs": 0.005}),
    "disease": ("areas.csv", "lesion", "fraction", {"abs": 0.01}),
    "pots": ("zones.csv", "plant", "area", {"rel": 0.03, "abs": 15}),
    "counting": ("areas.csv", "class 1", "objects", {"abs": 0}),
    "slide": ("zones.csv", "stained", "fraction", {"abs": 0.01}),
    "orthomosaic": ("zones.csv", "crop", "fraction", {"abs": 0.015}),
}


@pytest.fixture
def among_samples(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("results"))
    monkeypatch.chdir(tmp_path)


def printed_rows(page):
    """Each row of a page's tables, with the file that the page named last before it."""
    for file, text in re.findall(r"`(results/\S+\.csv)`[^|]*((?:\|.*\n)+)", page.read_text("utf-8")):
        columns, _, *rows = (line.strip("| ").split(" | ") for line in text.splitlines())
        yield from ((file, dict(zip(columns, row, strict=True))) for row in rows)


def agrees(printed, value):
    return printed == value if isinstance(value, str) else float(printed) == pytest.approx(value, rel=0.03)


@pytest.mark.usefixtures("among_samples")
@pytest.mark.parametrize("page", sorted((ROOT / "docs/jobs").glob("*.md")), ids=lambda page: page.stem)
def test_a_job_ends_in_its_printed_table_and_the_painted_answer(page):
    run, out = follow(page.stem)
    if NAMES[page.stem]:
        palette = json.loads((out / "palette.json").read_text("utf-8"))
        for entry, name in zip(palette["classes"], NAMES[page.stem], strict=True):
            entry.update(name=name, ignore=name == IGNORED)
        (out / "palette.json").write_text(json.dumps(palette), "utf-8")
        perform(run)

    rows = list(printed_rows(page))
    assert rows
    for file, row in rows:
        table = pd.read_csv(file)[list(row)]
        assert any(all(map(agrees, row.values(), found, strict=True)) for found in table.to_numpy()), (
            f"{row}\n{table}"
        )

    if page.stem in ANSWERS:
        file, name, column, tolerance = ANSWERS[page.stem]
        found = pd.read_csv(out / file).query("name == @name", local_dict={"name": name})
        paired = found.merge(pd.read_csv("painted.csv"))
        assert len(paired) == len(found) > 1
        assert list(paired[column]) == pytest.approx(list(paired["painted"]), **tolerance)


@pytest.mark.usefixtures("among_samples")
@pytest.mark.parametrize("name", ["README.md", "docs/first-job.md", "docs/python.md", "docs/classes.md"])
def test_a_page_can_be_followed_from_top_to_bottom(name, tmp_path):
    save(collection(tmp_path / "photos", 3) / "leaf.jpg", scene(9))
    collection(tmp_path / "next-season", 1)
    variables, steps = {}, 0
    for language, text in blocks(ROOT / name):
        if language == "python":
            exec(text, variables)
            steps += 1
        for arguments in calls(text) if language == "sh" else ():
            perform(arguments)
            steps += 1
    assert steps > 1


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.stem in {"README", "first-job", *NAMES}],
    ids=lambda page: page.name,
)
def test_commands_mean_the_same_in_powershell_and_cmd(page):
    """cmd has no single quotes or `#` comments, and PowerShell takes bare braces and commas for its own."""
    lines = [line for _, script in blocks(page) for line in re.findall(r"^ifsce .*", script, re.M)]
    assert lines
    for line in lines:
        assert re.fullmatch(r'([\w ./:-]|"[^"$%`!\\]*")+', line)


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
