"""Finds what a function takes, by asking it one thing at a time on easy numbers.

A function with no declared domain may raise on any case. Knowing which saves cases, and keeps a
kind of scale that it was never meant for from broadcasting into a result at a lucky shape.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

Keys = Mapping[str, object]


@dataclass(frozen=True)
class _Questions:
    #: Whole tiles, and all different, so that no tensor fits in another's place.
    sizes: dict[str, int]
    #: The keys of each kind of scales, and further terms for it.
    kinds: Sequence[tuple[Keys, str]]
    choices: dict[str, list[str]]
    #: For each matrix, the sizes of its lines in row and col layout.
    matrices: dict[str, tuple[str, str]]
    easy: str


_WIDE = ["bf16", "f16", "f32"]
_FP8 = ["e4m3", "e5m2"]
_LAYOUTS = ["row", "col"]
_QUESTIONS = {
    "gemm": _Questions(
        {"m": 128, "n": 256, "k": 384},
        # With one block of K, block scales have the shapes of others.
        [({"scaling": "tensor"}, ""), ({"scaling": "row"}, ""), ({"scaling": "block"}, "k>=129")],
        {"out.type": _WIDE, "b.layout": _LAYOUTS, "a.layout": _LAYOUTS}
        | {"a.type": _FP8, "b.type": _FP8, "bias": ["none", *_WIDE]},
        {"a": ("k", "m"), "b": ("k", "n"), "out": ("n", "n")},
        "values=exact scales=pow2",
    ),
    "quantize": _Questions(
        {"rows": 256, "cols": 384},
        [({"scaling": "tensor", "scale": source}, "") for source in ("given", "current")]
        + [({"scaling": "row"}, "")]
        + [({"scaling": "block", "block": block}, "") for block in ("1x128", "128x128")],
        {"x.type": _WIDE, "out.type": _FP8},
        {"x": ("cols", "cols"), "out": ("cols", "cols")},
        "values=exact scales=pow2 amax=none",
    ),
    "amax": _Questions(
        {"rows": 256, "cols": 384},
        [({}, "")],
        {"x.type": _WIDE},
        {"x": ("cols",) * 2},
        "values=exact",
    ),
}


def _words(keys: Keys) -> str:
    return " ".join(f"{key}={value}" for key, value in keys.items())


def discover(operation: str, takes_out: bool, accepts: Callable[[str], bool]) -> str:
    """A domain. `accepts` says whether a case line ran. If none does, the domain is everything."""
    ask = _QUESTIONS[operation]

    def takes(keys: Keys) -> bool:
        return accepts(f"{operation} {_words(keys)} {ask.easy}")

    first_two = dict(itertools.islice(ask.choices.items(), 2))
    starts = (
        ask.sizes | dict(kind) | dict(zip(first_two, values, strict=True))
        for values in itertools.product(*first_two.values())
        for kind, _ in ask.kinds
    )
    base = next(filter(takes, starts), None)
    if base is None:
        return ""

    def first_step(key: str, start: int, steps: tuple[int, ...]) -> int | None:
        return next((step for step in steps if takes(base | {key: start + step})), None)

    terms = []
    for key, values in ask.choices.items():
        taken = [value for value in values if takes(base | {key: value})]
        if taken != values:
            terms.append(f"{key}={','.join(taken)}")
    for key, size in ask.sizes.items():
        multiple = first_step(key, size, (1, 4, 16, 32, 64, 128)) or size
        terms += [f"{key}%{multiple}"] * (multiple > 1) + [f"{key}>=1"] * (
            not takes(base | {key: 0})
        )
    for name, lengths in ask.matrices.items():
        if name == "out" and not takes_out:
            continue
        length = ask.sizes[lengths[base.get(f"{name}.layout") == "col"]]
        for key, start in ((f"{name}.ld", length), (f"{name}.offset", 0)):
            step = first_step(key, start, (1, 16))
            if step != 1:
                terms.append(f"{key}%{step}" if step else f"{key}=0")

    plain = {key: value for key, value in base.items() if key not in ("scaling", "scale", "block")}
    kinds = [
        f"{_words(kind)} {more}".strip() for kind, more in ask.kinds if takes(plain | dict(kind))
    ]
    if any(kinds):
        terms.append(f"({' | '.join(kinds)})" if len(kinds) > 1 else kinds[0])
    return " ".join(terms)
