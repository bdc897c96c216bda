"""Copy the sample photographs that come with scikit-image into the folder named as the argument."""

import sys
from importlib.resources import files
from pathlib import Path

NAMES = ("astronaut.png", "chelsea.png", "coffee.png", "ihc.png", "retina.jpg", "rocket.jpg")

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name in NAMES:
    (folder / name).write_bytes((files("skimage") / "data" / name).read_bytes())
