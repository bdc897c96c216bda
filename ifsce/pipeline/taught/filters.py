"""Filters on stacks of planes, (planes, rows, columns), whose edges are repeated outwards.

Each pixel's arithmetic is the same wherever it lies, so a window gives the very numbers of the whole image.
"""

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes3, Out, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import helper, rare_kernel

_HALF, _QUARTER, _EIGHTH, _3, _FAINT = np.array([0.5, 0.25, 0.125, 3, 0.1], np.float32)


@rare_kernel
def mix(channels: Bytes3, basis: Singles2, planes: Out[Singles3]) -> None:
    """`planes = basis @ channels`, from (rows, columns, channels)."""
    rows, columns, count = channels.shape
    line = np.empty(columns, np.float32)
    for row in range(rows):
        planes[:, row] = 0
        for channel in range(count):
            for x in range(columns):
                line[x] = channels[row, x, channel]
            for plane in range(count):
                weight = basis[plane, channel]
                if weight != 0:
                    out = planes[plane, row]
                    for x in range(columns):
                        out[x] += weight * line[x]


@helper
def _signed_root(value: np.float32) -> np.float32:
    root: np.float32 = np.copysign(np.sqrt(np.abs(value)), value)
    return root


@rare_kernel
def halve(planes: Singles3, halves: Out[Singles3]) -> None:
    """Blur by (1 3 3 1) / 8 both ways, and keep one pixel for each square of four."""
    count, rows, columns = planes.shape
    line, blurred = np.empty(columns + 3, np.float32), np.empty(columns, np.float32)
    for plane in range(count):
        for row in range(halves.shape[1]):
            a, b = planes[plane, max(2 * row - 1, 0)], planes[plane, 2 * row]
            c, d = planes[plane, min(2 * row + 1, rows - 1)], planes[plane, min(2 * row + 2, rows - 1)]
            for x in range(columns):
                line[x + 1] = (a[x] + d[x] + _3 * (b[x] + c[x])) * _EIGHTH
            line[0], line[columns + 1], line[columns + 2] = line[1], line[columns], line[columns]
            for x in range(columns):
                blurred[x] = (line[x] + line[x + 3] + _3 * (line[x + 1] + line[x + 2])) * _EIGHTH
            out = halves[plane, row]
            for x in range(len(out)):
                out[x] = blurred[np.uint64(2 * x)]


@rare_kernel
def derivatives(planes: Singles3, shapes: Out[Singles3], tensor: Out[Singles3]) -> None:
    """Both results have three blocks of planes.

    `shapes`: the signed roots of the gradient's length, and of the Hessian's upper and lower eigenvalue.
    `tensor`: of the gradient (x, y), the products xx + yy, xx - yy and 2xy.
    """
    count, rows, columns = planes.shape
    lines, slopes = np.empty((3, columns + 2), np.float32), np.empty((2, columns), np.float32)
    level, rise, bend, across, down = lines[0], lines[1], lines[2], slopes[0], slopes[1]
    for plane in range(count):
        for row in range(rows):
            a, b, c = (
                planes[plane, max(row - 1, 0)],
                planes[plane, row],
                planes[plane, min(row + 1, rows - 1)],
            )
            for x in range(columns):
                level[x + 1] = (a[x] + c[x] + (b[x] + b[x])) * _QUARTER
                rise[x + 1] = (c[x] - a[x]) * _HALF
                bend[x + 1] = a[x] + c[x] - (b[x] + b[x])
            for line in range(3):
                lines[line, 0], lines[line, columns + 1] = lines[line, 1], lines[line, columns]
            for x in range(columns):
                across[x] = (level[x + 2] - level[x]) * _HALF
                down[x] = (rise[x] + rise[x + 2] + (rise[x + 1] + rise[x + 1])) * _QUARTER
            total, lean, skew = tensor[plane, row], tensor[count + plane, row], tensor[2 * count + plane, row]
            for x in range(columns):
                total[x] = across[x] * across[x] + down[x] * down[x]
                lean[x] = across[x] * across[x] - down[x] * down[x]
                skew[x] = (across[x] + across[x]) * down[x]
            edge, upper, lower = (
                shapes[plane, row],
                shapes[count + plane, row],
                shapes[2 * count + plane, row],
            )
            for x in range(columns):
                edge[x] = np.sqrt(np.sqrt(total[x]))
            for x in range(columns):
                xx = level[x] + level[x + 2] - (level[x + 1] + level[x + 1])
                yy = (bend[x] + bend[x + 2] + (bend[x + 1] + bend[x + 1])) * _QUARTER
                mean, half, xy = (xx + yy) * _HALF, (xx - yy) * _HALF, (rise[x + 2] - rise[x]) * _HALF
                radius = np.sqrt(half * half + xy * xy)
                upper[x], lower[x] = _signed_root(mean + radius), _signed_root(mean - radius)


@rare_kernel
def headroom(planes: Singles3, peaks: Singles3, sign: float, room: Out[Singles3]) -> None:
    """The signed root of how far the highest of 3 x 3 `peaks` lies above `sign * planes`."""
    count, rows, columns = planes.shape
    line, factor = np.empty(columns + 2, np.float32), np.float32(sign)
    for plane in range(count):
        for row in range(rows):
            a, b, c = peaks[plane, max(row - 1, 0)], peaks[plane, row], peaks[plane, min(row + 1, rows - 1)]
            for x in range(columns):
                line[x + 1] = max(a[x], b[x], c[x])
            line[0], line[columns + 1] = line[1], line[columns]
            own, out = planes[plane, row], room[plane, row]
            for x in range(columns):
                out[x] = _signed_root(max(line[x], line[x + 1], line[x + 2]) - factor * own[x])


@rare_kernel
def halve_peaks(peaks: Singles3) -> Singles3:
    """The highest of each square of four."""
    count, rows, columns = peaks.shape
    halves = np.empty((count, (rows + 1) // 2, (columns + 1) // 2), np.float32)
    for plane in range(count):
        for row in range(halves.shape[1]):
            a, b, out = peaks[plane, 2 * row], peaks[plane, min(2 * row + 1, rows - 1)], halves[plane, row]
            out[-1] = max(a[-1], b[-1])
            for x in range(columns // 2):
                out[x] = max(a[2 * x], a[2 * x + 1], b[2 * x], b[2 * x + 1])
    return halves


def coherence(tensor: Singles3) -> Singles3:
    """From a blurred `tensor`: near 1 where the gradients about a pixel are parallel, and 0 where not."""
    total, lean, skew = np.split(tensor, 3)
    return np.asarray(np.sqrt(lean * lean + skew * skew) / (total + _FAINT))
