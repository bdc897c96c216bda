"""An oracle for areas on maps."""

import numpy as np


def ground_area(south, north, across):
    """Square metres of the WGS 84 ellipsoid between two parallels, over so many degrees of longitude."""
    a, e = 6378137, 0.0818191908426
    sine = np.sin(np.radians([south, north]))
    zone = sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e
    return a * a * (1 - e * e) / 2 * np.radians(across) * (zone[1] - zone[0])
