"""What the shapes of scales are and mean. It needs no array library."""

import math
from collections.abc import Sequence

#: Which elements share a scale, in the order of reference::Granularity.
GRANULARITIES = ("tensor", "row", "1x128", "128x128")
#: The rows and columns that one scale covers, with 0 for all. In the order of kernels::ScaleKind.
COVERS = {
    "none": (0, 0),
    "tensor": (0, 0),
    "row": (1, 0),
    "1x128": (1, 128),
    "128x128": (128, 128),
    "1x32": (1, 32),
    "32x32": (32, 32),
}
PAIRS = {"tensor": ("tensor", "tensor"), "row": ("row", "row"), "block": ("1x128", "128x128")}

Shape = Sequence[int]


def blocks(size: int, side: int = 128) -> int:
    return (size + side - 1) // side if side else 1


def grid(kind: str, rows: int, cols: int) -> tuple[int, int]:
    """Of the scales of a matrix."""
    return blocks(rows, COVERS[kind][0]), blocks(cols, COVERS[kind][1])


def fits(kind: str, shape: Shape, rows: int, cols: int) -> bool:
    if kind == "tensor":
        return math.prod(shape) == 1
    if kind == "row":
        return tuple(shape) in ((rows,), (rows, 1), (1, rows))
    return kind != "none" and tuple(shape) == grid(kind, rows, cols)


def kind_of(name: str, shape: Shape | None, rows: int, cols: int) -> str:
    """The coarsest that scales of this shape can be."""
    if shape is None:
        return "none"
    for kind in COVERS:
        if fits(kind, shape, rows, cols):
            return kind
    of_blocks = (f"{list(grid(kind, rows, cols))} for {kind}" for kind in COVERS if "x" in kind)
    raise ValueError(
        f"{name} has shape {list(shape)} but must be a scalar, [{rows}, 1] for rows, "
        + ", or ".join(of_blocks)
    )


def kinds_of(
    m: int, n: int, k: int, scale_a: Shape | None, scale_b: Shape | None, scaling: str | None = None
) -> tuple[str, str]:
    """Of a product's two scales: as `scaling` names them, or else by their shapes."""
    if scaling is not None:
        of_a, _, of_b = scaling.partition(",")
        if scaling not in PAIRS and not (of_a in COVERS and of_b in COVERS):
            raise ValueError(
                f"scaling is {scaling!r} but must be one of {', '.join(PAIRS)}, "
                f"or two of {', '.join(COVERS)} with a comma between them"
            )
        return PAIRS.get(scaling, (of_a, of_b))
    # With one block of K, row scales can have the same shapes. For one scale of B and one row or
    # column, they are the simpler reading.
    if scale_a is not None and scale_b is not None:
        are_blocks = fits("1x128", scale_a, m, k) and fits("128x128", scale_b, n, k)
        if are_blocks and not (math.prod(scale_b) == 1 and 1 in (m, n)):
            return PAIRS["block"]
    return kind_of("scale_a", scale_a, m, k), kind_of("scale_b", scale_b, n, k)


def depth_of(kinds: Sequence[str]) -> int:
    """The values of K that share their scales under all these kinds, or 0 if all values do."""
    return min((COVERS[kind][1] for kind in kinds if COVERS[kind][1]), default=0)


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
