"""What the shapes of scales are and mean. It needs no array library."""

import math
from collections.abc import Sequence
from enum import IntEnum

BLOCK = 128
#: Which elements share a scale, in the order of reference::Granularity.
GRANULARITIES = ("tensor", "row", "1x128", "128x128")


class Scaling(IntEnum):
    """As kernels::Scaling."""

    TENSOR = 0
    ROW = 1
    BLOCK = 2


def blocks(size: int) -> int:
    return (size + BLOCK - 1) // BLOCK


def scaling_of(m: int, n: int, k: int, scale_a: Sequence[int], scale_b: Sequence[int]) -> Scaling:
    """Reads the scaling off the shapes of the scales. One scalar may stand beside row scales."""
    scale_a, scale_b = tuple(scale_a), tuple(scale_b)
    if math.prod(scale_a) == 1 and math.prod(scale_b) == 1:
        return Scaling.TENSOR
    of_blocks = (m, blocks(k)), (blocks(n), blocks(k))
    # With one block of K and one column, the shapes agree, and rows are the simpler reading.
    if (scale_a, scale_b) == of_blocks and (blocks(k), n) != (1, 1):
        return Scaling.BLOCK
    for name, shape, rows in (("scale_a", scale_a, m), ("scale_b", scale_b, n)):
        if math.prod(shape) != 1 and shape not in ((rows,), (rows, 1), (1, rows)):
            raise ValueError(
                f"{name} has shape {list(shape)} but must be a scalar or [{rows}, 1], unless "
                f"scale_a is {list(of_blocks[0])} and scale_b is {list(of_blocks[1])}"
            )
    return Scaling.ROW


def scales_shape(x: Sequence[int], scaling: str, is_given: bool) -> tuple[int, ...]:
    """Of the scales that quantizing a tensor of shape `x` gives."""
    if scaling not in GRANULARITIES:
        raise ValueError(f"scaling is {scaling!r} but must be one of {', '.join(GRANULARITIES)}")
    if scaling == "tensor":
        return ()
    if is_given:
        raise ValueError(f"scale is given, so scaling must be 'tensor', not {scaling!r}")
    if len(x) == 0 or (scaling == "128x128" and len(x) != 2):
        raise ValueError(f"x has shape {list(x)}, which cannot be cut for {scaling!r} scales")
    if scaling == "128x128":
        return blocks(x[0]), blocks(x[1])
    return (*x[:-1], 1 if scaling == "row" else blocks(x[-1]))
