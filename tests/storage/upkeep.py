"""Runs and commands on a folder of either kind."""

from fnmatch import fnmatchcase

import ifsce
from ifsce.cli.main import main


def run(inputs, out, **options):
    location = getattr(out, "location", out)
    return ifsce.run(inputs, location, **{"k": 3, "workers": 0, "batch_size": 2, "quiet": True} | options)


def call(name, out, capsys):
    """The exit status and the output."""
    return main([name, out.location]), "".join(capsys.readouterr())


def contents(folder, *patterns):
    paths = [
        entry.path for entry in folder.walk() if any(fnmatchcase(entry.path, p) for p in patterns or "*")
    ]
    return dict(sorted(zip(paths, folder.each(folder.read, paths), strict=True)))


def published(out):
    return contents(out, "masks/*", "images.csv", "areas.csv")


def computed(result):
    return {
        name: counts["computed"] for name, counts in result.summary["stages"].items() if counts["computed"]
    }
