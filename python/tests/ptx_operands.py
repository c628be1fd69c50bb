"""Edge and random operands of each PTX type. They come from a hash, so they never change."""

import hashlib
import math

import numpy as np

CASES = 4096
#: The bits of exponent and of fraction.
REALS = {
    "f64": (11, 52),
    "f32": (8, 23),
    "f16": (5, 10),
    "bf16": (8, 7),
    "e4m3": (4, 3),
    "e5m2": (5, 2),
}
_VALUES = (0.5, 1, 1.5, 2.5, 3, 127.5, 255.5, 448, 464, 57344, 65520, 2**31, 2**32, 2**63, 2**64)


def lanes_of(kind):
    """Reads "f16x2". A kind that ends in "~" has no edges, and values near 1."""
    name, _, count = kind.rstrip("~").partition("x")
    return name, int(count or 1)


def bits_of(kind):
    name, lanes = lanes_of(kind)
    if name in ("pred", "count", "lane"):
        return 32
    return lanes * (1 + sum(REALS[name]) if name in REALS else int(name[1:]))


def _noise(label):
    return np.frombuffer(hashlib.shake_128(label.encode()).digest(8 * CASES), "<u8").copy()


def _real_edges(exponent_bits, fraction_bits):
    one, bias = 1 << fraction_bits, (1 << exponent_bits - 1) - 1
    infinity = (2 * bias + 1) * one
    edges = [0, 1, one - 1, one, one + 1, bias * one - 1, bias * one + 1, infinity - 2 * one]
    edges += [infinity - 1, infinity, infinity + 1, infinity + one - 1]
    for fraction, exponent in map(math.frexp, _VALUES):
        edges.append(min((exponent - 2 + bias) * one + int(2 * fraction * one), infinity - 1))
    edges = list(dict.fromkeys(edges))
    return edges + [each | 1 << exponent_bits + fraction_bits for each in edges]


def _random_reals(label, exponent_bits, fraction_bits, is_tame):
    noise, choice = _noise(label), _noise(label + "choice")
    bias, u = (1 << exponent_bits - 1) - 1, np.uint64
    spread = min(bias, 4 if is_tame else 20)
    near_one = u(bias - spread) + (choice >> u(8)) % u(2 * spread)
    anywhere = (choice >> u(8)) % u(1 << exponent_bits)
    exponent = near_one if is_tame else np.where(choice % u(4) == 0, anywhere, near_one)
    # Short fractions make ties.
    cut = np.where(choice % u(3) == 0, (choice >> u(32)) % u(fraction_bits), u(0))
    fraction = noise % u(1 << fraction_bits) >> cut << cut
    return (noise >> u(63) << u(exponent_bits) | exponent) << u(fraction_bits) | fraction


def _lane(name, label, is_tame):
    """Its edges, and random values."""
    noise, u = _noise(label), np.uint64
    if name in REALS:
        return _real_edges(*REALS[name]), _random_reals(label, *REALS[name], is_tame)
    if name == "pred":
        return [0, 1], noise % u(2)
    if name == "lane":
        return [0, 31], noise % u(32)
    if name == "count":
        return [0, 1, 15, 16, 31, 32, 33, 63, 64, 65, 255, 256, 2**32 - 1], noise % u(70)
    bits = int(name[1:])
    powers = [2**n + step for n in (0, 1, 7, 8, 15, 16, 24, 31, 32, 53, 63) for step in (-1, 0, 1)]
    edges = dict.fromkeys(sign * each % 2**bits for each in powers for sign in (1, -1))
    shortened = np.maximum(_noise(label + "width") % u(2 * bits), u(bits)) - u(bits)
    return list(edges), noise % u(2**bits - 1) >> shortened


def operands(kind, position):
    """The first two operands of an instruction meet in every pair of their edges."""
    (name, lanes), is_tame = lanes_of(kind), kind.endswith("~")
    packed = np.zeros(CASES, np.uint64)
    for lane in range(lanes):
        edges, values = _lane(name, f"{name} {position} {lane}", is_tame)
        if not is_tame:
            index = np.arange(min(len(edges) ** 2, CASES * 3 // 4))
            order = [index, index // len(edges), index * 7 + index // len(edges)][position % 3]
            values[index] = np.array(edges, np.uint64)[(order + 5 * lane) % len(edges)]
        packed |= values << np.uint64(lane * bits_of(kind) // lanes)
    return packed
