"""What `light` gains on the eight sets, as they are and with light that falls by 40%, and what it costs.

IFSCE_DATA=... python -m benchmarks.light
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

import ifsce
from benchmarks.regions import labelled
from benchmarks.sets import NAMES, matched_per_image, samples, table
from ifsce.pipeline.pixels.light import has_falloff
from ifsce.pipeline.pixels.picture import picture

LIGHTS = ("fixed", "auto", "follow")
FALLS = {
    "none": lambda x, _: 0 * x,
    "ramp": lambda x, _: (x + 1) / 2,
    "vignette": lambda x, y: (x * x + y * y) / 2,
}


def dimmed(image, fall):
    x, y = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in image.shape[1::-1]))
    return np.rint(image * (1 - 0.4 * fall(x, y))[..., None]).astype(np.uint8)


def scores(name, fall):
    tables = {light: [] for light in LIGHTS}
    for each in samples(name):
        image = dimmed(each.image, fall)
        for light in LIGHTS:
            tables[light].append(table(ifsce.segment(image, each.k, light=light).labels, each.truth))
    return [matched_per_image(each) for each in tables.values()]


def cost():
    images = [image for image, _ in labelled("bsds500/val")]
    seconds = np.empty((3, len(images), 2))
    for turn, number, column in np.ndindex(seconds.shape):
        start = time.process_time()
        ifsce.segment(images[number], 4, light=LIGHTS[column])
        seconds[turn, number, column] = time.process_time() - start
    fixed, auto = seconds.min(axis=0).sum(axis=0)
    followed = sum(has_falloff(image, picture(image).keep) for image in images)
    print(
        f"bsds500/val: auto follows {followed} of {len(images)}, in {auto / fixed:.2f} of the time of fixed"
    )


def main():
    with threadpool_limits(1):
        for title, fall in FALLS.items():
            print(f"{title:10}", *(f"{light:>7}" for light in LIGHTS))
            rows = {name: scores(name, fall) for name in NAMES}
            for name, row in (*rows.items(), ("mean", np.mean(list(rows.values()), axis=0))):
                print(f"  {name:8}", *(f"{score:7.3f}" for score in row), flush=True)
        cost()


if __name__ == "__main__":
    main()
