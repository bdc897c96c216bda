"""Images as stacks of float planes, (planes, rows, columns), and the filters on them."""

import numpy as np

from ifsce.pipeline.compiled.arrays import Bytes1, Bytes3, Out, Singles2, Singles3
from ifsce.pipeline.compiled.kernels import kernel
from ifsce.pipeline.regions.graph import Ids1


def opponent(rgb: Bytes3) -> Singles3:
    """Lightness and two colour differences: CIELAB, made linear in sRGB around the greys."""
    planes = np.empty((3, *rgb.shape[:2]), np.float32)
    _opponent(rgb.reshape(-1), planes.reshape(3, -1))
    return planes


@kernel
def _opponent(rgb: Bytes1, planes: Out[Singles2]) -> None:
    for pixel in range(planes.shape[1]):
        green = np.float32(rgb[3 * pixel + 1])
        redder, bluer = np.float32(rgb[3 * pixel]) - green, np.float32(rgb[3 * pixel + 2]) - green
        planes[0, pixel] = np.float32(0.392) * green + np.float32(0.083) * redder + np.float32(0.028) * bluer
        planes[1, pixel] = np.float32(0.373) * redder + np.float32(0.199) * bluer
        planes[2, pixel] = np.float32(0.132) * redder - np.float32(0.541) * bluer


@kernel
def blurred(planes: Singles3) -> Singles3:
    """The filter (1, 2, 1) / 4 along both axes. The outermost pixels repeat."""
    count, rows, columns = planes.shape
    result, line = np.empty((count, rows, columns), np.float32), np.empty(columns + 2, np.float32)
    for plane in range(count):
        for row in range(rows):
            above, below = planes[plane, max(row - 1, 0)], planes[plane, min(row + 1, rows - 1)]
            middle, target = planes[plane, row], result[plane, row]
            for column in range(columns):
                line[column + 1] = above[column] + below[column] + (middle[column] + middle[column])
            line[0], line[columns + 1] = line[1], line[columns]
            for column in range(columns):
                total = line[column] + line[column + 2] + (line[column + 1] + line[column + 1])
                target[column] = total * np.float32(1 / 16)
    return result


@kernel
def halved(planes: Singles3) -> Singles3:
    """The means of blocks of 2 x 2. An odd last row or column repeats."""
    count, rows, columns = planes.shape
    result = np.empty((count, (rows + 1) // 2, (columns + 1) // 2), np.float32)
    line = np.empty(columns + 1, np.float32)
    for plane in range(count):
        for row in range(result.shape[1]):
            upper, lower = planes[plane, 2 * row], planes[plane, min(2 * row + 1, rows - 1)]
            for column in range(columns):
                line[column] = upper[column] + lower[column]
            line[columns] = line[columns - 1]
            target = result[plane, row]
            for column in range(len(target)):
                target[column] = (line[2 * column] + line[2 * column + 1]) * np.float32(1 / 4)
    return result


@kernel
def framed(planes: Singles3) -> Singles3:
    """With the outermost pixels repeated once all round."""
    count, rows, columns = planes.shape
    result = np.empty((count, rows + 2, columns + 2), np.float32)
    for plane in range(count):
        for row in range(rows + 2):
            source, target = planes[plane, min(max(row - 1, 0), rows - 1)], result[plane, row]
            for column in range(columns):
                target[column + 1] = source[column]
            target[0], target[columns + 1] = source[0], source[columns - 1]
    return result


@kernel
def plane_sums(planes: Singles2, regions: Ids1, count: int) -> Singles2:
    """(count, planes + 1): each region's sums of flat planes, then its pixels. Region -1 is dropped."""
    totals = np.zeros((count, len(planes) + 1), np.float32)
    for pixel in range(len(regions)):
        region = regions[pixel]
        if region >= 0:
            for plane in range(len(planes)):
                totals[region, plane] += planes[plane, pixel]
            totals[region, len(planes)] += np.float32(1)
    return totals
