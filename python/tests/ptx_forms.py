"""The forms of instruction that the emulator is held to an H100 on."""

import itertools
import re
from typing import NamedTuple


class Form(NamedTuple):
    name: str
    results: tuple  #: The kinds of d0, d1 and so on.
    sources: tuple  #: Of a0, a1 and so on.
    text: str


def expand(pattern):
    """Gives each choice of every <a|b|c>."""
    parts = re.split("[<>]", pattern)
    choices = [part.split("|") if i % 2 else [part] for i, part in enumerate(parts)]
    return map("".join, itertools.product(*choices))


def forms(pattern, results, sources, text=None):
    """In kinds, T is an instruction's last type, S the one before, and W twice as wide as T."""
    for name in expand(pattern):
        *_, before, last = ["", *name.split(" ")[0].split(".")]
        wide = re.sub(r"\d+", lambda bits: str(2 * int(bits[0])), last)
        known = {"T": last, "S": before, "W": wide}
        d, a = (tuple(known.get(x, x) for x in kinds.split()) for kinds in (results, sources))
        registers = ["|".join(f"d{i}" for i in range(len(d)))] + [f"a{i}" for i in range(len(a))]
        yield Form(
            name,
            d,
            a,
            text.replace("OP", name.split(" ")[0]) if text else f"{name} {', '.join(registers)};",
        )


INTEGER = "<u16|s16|u32|s32|u64|s64>"
ANY_INTEGER = "<u8|s8|u16|s16|u32|s32|u64|s64>"
BITS = "<b16|b32|b64>"
ROUND = "<.rn|.rz|.rm|.rp>"
WHOLE = "<.rni|.rzi|.rmi|.rpi>"
FTZ = "<|.ftz>"
HALF = "<f16|f16x2>"
BRAIN = "<bf16|bf16x2>"
REAL_TESTS = "<eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan>"

INTEGERS = [
    (f"<add|sub|mul.lo|mul.hi|div|rem|min|max>.{INTEGER}", "T", "T T"),
    ("<add|min|max>.<u16x2|s16x2>", "T", "T T"),
    ("<add.sat.s32|sub.sat.s32|min.relu.s32|max.relu.s16x2>", "T", "T T"),
    (f"<mad.lo|mad.hi|sad>.{INTEGER}", "T", "T T T"),
    ("mul.wide.<u16|s16|u32|s32>", "W", "T T"),
    ("mad.wide.<u16|s16|u32|s32>", "W", "T T W"),
    ("mul24.<lo|hi>.<u32|s32>", "T", "T T"),
    ("mad24.<lo|hi>.<u32|s32>", "T", "T T T"),
    ("<dp4a|dp2a.lo|dp2a.hi>.<u32|s32>.<u32|s32>", "T", "T T T"),
    ("<abs|neg>.<s16|s32|s64>", "T", "T"),
    ("<and|or|xor>.<pred|b16|b32|b64>", "T", "T T"),
    ("not.<pred|b16|b32|b64>", "T", "T"),
    (f"cnot.{BITS}", "T", "T"),
    (f"shl.{BITS}", "T", "T count"),
    (f"shr.{INTEGER}", "T", "T count"),
    ("shf.<l|r>.<clamp|wrap>.b32", "T", "T T count"),
    ("bmsk.<clamp|wrap>.b32", "T", "count count"),
    ("szext.<clamp|wrap>.<u32|s32>", "T", "T count"),
    ("bfe.<u32|s32|u64|s64>", "T", "T count count"),
    ("bfi.<b32|b64>", "T", "T T count count"),
    ("<popc|clz>.<b32|b64>", "u32", "T"),
    ("bfind<|.shiftamt>.<u32|s32|u64|s64>", "u32", "T"),
    ("brev.<b32|b64>", "T", "T"),
    ("prmt.b32<|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16>", "b32", "b32~ b32~ b32"),
    ("lop3.b32", "T", "T T T", "OP d0, a0, a1, a2, 0xea; OP d0, d0, a0, a2, 0x1b;"),
    ("add.cc.<u32|u64>", "T T", "T T", "OP d0, a0, a1; addc.T d1, a1, 0;"),
    ("sub.cc.<u32|u64>", "T T", "T T", "OP d0, a0, a1; subc.cc.T d1, a1, 1; subc.T d1, d1, 0;"),
    ("mad.lo.cc.<u32|u64>", "T T", "T T T", "OP d0, a0, a1, a2; madc.hi.T d1, a0, a1, 0;"),
]
REALS = [
    (f"<add|sub|mul><|.rn|.rz|.rm|.rp>{FTZ}<|.sat>.f32", "T", "T T"),
    (f"fma{ROUND}{FTZ}<|.sat>.f32", "T", "T T T"),
    ("mad.rn.<f32|f64>", "T", "T T T"),
    (f"div<.rn|.rz|.rm|.rp|.full|.approx>{FTZ}.f32", "T", "T T"),
    (f"<rcp|sqrt><.rn|.rz|.rm|.rp|.approx>{FTZ}.f32", "T", "T"),
    (f"<rsqrt|ex2|lg2|sin|cos>.approx{FTZ}.f32", "T", "T"),
    ("tanh.approx.<f32|f16|f16x2|bf16|bf16x2>", "T", "T"),
    ("ex2.approx.<f16|f16x2|ftz.bf16|ftz.bf16x2>", "T", "T"),
    ("<rcp.approx.ftz|rsqrt.approx.ftz|rsqrt.approx>.f64", "T", "T"),
    (f"<add|sub|mul|div>{ROUND}.f64", "T", "T T"),
    (f"fma{ROUND}.f64", "T", "T T T"),
    (f"<rcp|sqrt>{ROUND}.f64", "T", "T"),
    (f"<add|sub|mul>.rn{FTZ}<|.sat>.{HALF}", "T", "T T"),
    (f"<add|sub|mul>.rn.{BRAIN}", "T", "T T"),
    (f"fma.rn{FTZ}<|.sat|.relu>.{HALF}", "T", "T T T"),
    (f"fma.rn<|.relu>.{BRAIN}", "T", "T T T"),
    (f"<abs|neg>{FTZ}.<f32|f16|f16x2>", "T", "T"),
    ("<abs|neg>.<f64|bf16|bf16x2>", "T", "T"),
    (f"<min|max>{FTZ}<|.NaN><|.xorsign.abs>.<f32|f16|f16x2>", "T", "T T"),
    (f"<min|max><|.NaN><|.xorsign.abs>.{BRAIN}", "T", "T T"),
    ("<min.f64|max.f64|copysign.f32|copysign.f64>", "T", "T T"),
]
COMPARISONS = [
    (f"setp.<eq|ne|lt|le|gt|ge>.{INTEGER}", "pred", "T T"),
    ("setp.<lo|ls|hi|hs>.u32", "pred", "T T"),
    (f"setp.{REAL_TESTS}.<f32|ftz.f32|f64|f16|bf16>", "pred", "T T"),
    ("setp.<lt|neu>.<f16x2|ftz.f16x2|bf16x2>", "pred pred", "T T"),
    ("setp.le.<and|or|xor>.<s32|f32>", "pred pred", "T T pred"),
    ("set.<eq|lt>.<u32|s32|f32|f16|bf16>.<u32|s64|f32>", "S", "T T"),
    ("set.<gt|equ>.<f16.f16|f16x2.f16x2|u32.f16x2|bf16x2.bf16x2|u32.bf16x2|u16.bf16>", "S", "T T"),
    ("selp.<b16|u32|f32|s64>", "T", "T T pred"),
    ("slct.u32.<s32|f32>", "S", "S S T"),
    ("testp.<finite|infinite|number|notanumber|normal|subnormal>.<f32|f64>", "pred", "T"),
]
CONVERSIONS = [
    (f"cvt.{ANY_INTEGER}.{ANY_INTEGER}", "S", "T"),
    ("cvt.sat.<u8|s8|u16|s16>.<u32|s32|u64|s64>", "S", "T"),
    ("cvt.sat.<u32.s32|s32.u32|u32.s64|s32.s64|u64.s64|s64.u64|u64.s32>", "S", "T"),
    (f"cvt{ROUND}.<f16|bf16|f32|f64>.{INTEGER}", "S", "T"),
    ("cvt.rn.<f16|f32>.<u8|s8>", "S", "T"),
    (f"cvt{WHOLE}.{INTEGER}.<f16|bf16|f32|f64>", "S", "T"),
    ("cvt<.rni|.rzi>.<u8|s8>.<f16|f32|f64>", "S", "T"),
    (f"cvt{WHOLE}.ftz.<s32|u64|f32>.f32", "S", "T"),
    (f"cvt{WHOLE}.<f16.f16|bf16.bf16|f32.f32|f64.f64>", "S", "T"),
    (f"cvt{ROUND}.<f16.f32|bf16.f32|f16.f64|bf16.f64|f32.f64|ftz.f32.f64|sat.f16.f32>", "S", "T"),
    (
        "cvt.<f32.f16|f32.bf16|f64.f16|f64.bf16|f64.f32|ftz.f64.f32|rn.bf16.f16|rn.f16.bf16>",
        "S",
        "T",
    ),
    ("cvt.<ftz|sat|ftz.sat>.f32.f32", "S", "T"),
    ("cvt.<ftz.f32.bf16|rn.ftz.f16.f32|rp.ftz.f16.f32|rp.ftz.bf16.f32>", "S", "T"),
    ("cvt<.rn|.rz><.relu|.satfinite|.relu.satfinite>.<f16|bf16>.f32", "S", "T"),
    ("cvt<.rn|.rz><|.relu><|.satfinite>.<f16x2|bf16x2>.f32", "S", "T T"),
    ("cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f32", "S", "T T"),
    ("cvt.rn.satfinite<|.relu>.<e4m3x2|e5m2x2>.f16x2", "S", "T"),
    ("cvt.rn<|.relu>.f16x2.<e4m3x2|e5m2x2>", "S", "T"),
    ("cvt.<rna|rna.satfinite|rn|rz|rn.relu>.tf32.f32", "f32", "T"),
    ("mov.b64", "b16 b64", "b64 b32", "OP {_, _, d0, _}, a0; OP d1, {a1, 7};"),
]
#: Where ptxas changes bits. In each, the name tells the shape of the text.
REWRITES = [
    ("add.<f32|f64|f16|bf16x2> of a product", "T", "T T T", "mul.T t0, a0, a1; OP d0, t0, a2;"),
    ("sub.<f32|f16x2> from a product", "T", "T T T", "mul.T t0, a0, a1; OP d0, t0, a2;"),
    ("sub.f32 of a product", "T", "T T T", "mul.T t0, a0, a1; OP d0, a2, t0;"),
    ("add.ftz.f32 of a product", "T", "T T T", "mul.ftz.T t0, a0, a1; OP d0, a2, t0;"),
    ("add.rn.f32 of a product", "T", "T T T", "mul.T t0, a0, a1; OP d0, t0, a2;"),
    ("add.f32 of a rounded product", "T", "T T T", "mul.rn.T t0, a0, a1; OP d0, t0, a2;"),
    ("add.f32 of a kept product", "T T", "T T T", "mul.T d1, a0, a1; OP d0, d1, a2;"),
    (
        "add.f32 twice of a product",
        "T T",
        "T T T T",
        "mul.T t0, a0, a1; OP d0, t0, a2; OP d1, a3, t0;",
    ),
    (
        "<add|sub>.f32 of two products",
        "T",
        "T T T T",
        "mul.T t0, a0, a1; mul.T t1, a2, a3; OP d0, t0, t1;",
    ),
    (
        "add.f32 of two products, swapped",
        "T",
        "T T T T",
        "mul.T t0, a0, a1; mul.T t1, a2, a3; OP d0, t1, t0;",
    ),
    (
        "add.f32 of a copied product",
        "T",
        "T T T",
        "mul.T t0, a0, a1; mov.b32 t1, t0; OP d0, t1, a2;",
    ),
    (
        "add.f32 of a negated product",
        "T",
        "T T T",
        "mul.T t0, a0, a1; neg.T t1, t0; OP d0, t1, a2;",
    ),
    (
        "div.<full|approx|approx.ftz>.f32 and a sum",
        "T",
        "T T T",
        "OP t0, a0, a1; add.T d0, t0, a2;",
    ),
    (
        "div.<full|approx|full.ftz|approx.ftz|rn>.f32 by 448",
        "T",
        "T",
        "mov.b32 t0, 0f43E00000; OP d0, a0, t0;",
    ),
    ("div.full.f32 by 448 and a sum", "T", "T T", "OP t0, a0, 0f43E00000; add.T d0, t0, a1;"),
    ("div.full.f32 by 3e38", "T", "T", "OP d0, a0, 0f7F61B1E6;"),
    ("div.full.f32 by 1e-40", "T", "T", "OP d0, a0, 0f000116C2;"),
    ("div.<full|approx>.f32 of 448", "T", "T", "OP d0, 0f43E00000, a0;"),
    ("div.<full|approx>.f32 of 1", "T", "T", "OP d0, 0f3F800000, a0;"),
    ("rcp.approx.f32 and a sum", "T", "T T", "OP t0, a0; add.T d0, t0, a1;"),
]
_IN_MEMORY = "st.SPACE.BITS [at], a0; OP d0, [at], a1; ld.SPACE.BITS d1, [at];"
ATOMICS = [
    (
        f"atom.{space}.{operation}",
        "T T",
        "T T",
        _IN_MEMORY.replace("SPACE", space).replace("[at]", f"[{space}_at]"),
    )
    for space in ("global", "shared")
    for operation in (
        "<add|min|max>.<u32|s32|u64>",
        "<inc.u32|dec.u32|and.b32|or.b64|xor.b32|exch.b64>",
        "add.<f32|f64|noftz.f16|noftz.f16x2|noftz.bf16|noftz.bf16x2>",
    )
]
ATOMICS += [
    (
        "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32",
        "f32",
        "f32 f32",
        """st.global.b32 [global_at], a0;
        and.b32 word, i, 1; mad.lo.u32 word, word, -56, tile_at; st.shared.v2.b32 [word], {a1, 0};
        fence.proxy.async; bar.sync 0; and.b32 word, i, 1; setp.eq.u32 q, word, 0;
        @q OP [global_at], [tile_at], 16;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; bar.sync 0;
        ld.global.b32 d0, [global_at];""",
    )
]
LANES = [
    ("shfl.sync.<up|down|bfly|idx>.b32", "T pred", "b32~ lane", "OP d0|d1, a0, a1, 31, -1;"),
    (
        "shfl.sync.<down|bfly|idx>.b32 in eights",
        "T pred",
        "b32~ lane",
        "OP d0|d1, a0, a1, 0x181f, -1;",
    ),
    ("shfl.sync.up.b32 in eights", "T pred", "b32~ lane", "OP d0|d1, a0, a1, 0x1800, -1;"),
    ("vote.sync.<all|any|uni>.pred", "T", "lane", "setp.ne.u32 q, a0, 0; OP d0, q, -1;"),
    ("vote.sync.ballot.b32", "T", "pred", "OP d0, !a0, -1;"),
    ("match.any.sync.b32", "T", "lane", "OP d0, a0, -1;"),
    ("match.all.sync.b32", "T pred", "lane", "min.u32 t0, a0, 1; OP d0|d1, t0, -1;"),
    ("redux.sync.<add.s32|min.s32|max.u32|and.b32|or.b32|xor.b32>", "T", "T", "OP d0, a0, -1;"),
    ("elect.sync", "u32 pred", "u32", "OP d0|d1, -1;"),
    ("movmatrix.sync.aligned.m8n8.trans.b16", "b32", "b32~"),
]


def _listed(prefix, first, count):
    return "{" + ", ".join(f"{prefix}{i}" for i in range(first, first + count)) + "}"


_PACKED = {"f16": "f16x2", "bf16": "bf16x2", "tf32": "f32", "e4m3": "e4m3x4", "e5m2": "e5m2x4"}


def _mma(shape, types, words):
    d, a, b = types.split(".")
    sums, name = 2 if d == "f16" else 4, f"mma.sync.aligned.{shape}.row.col.{types}.{d}"
    lists = [("d", 0, sums), ("a", 0, words), ("a", words, words // 2), ("a", words * 3 // 2, sums)]
    text = f"{name} {', '.join(_listed(*each) for each in lists)};"
    d, a, b = (_PACKED.get(x, x.replace("8", "8x4")) for x in (d, a, b))
    sources = (a,) * words + (b,) * (words // 2) + (d,) * sums
    yield Form(name, (d,) * sums, sources, text)
    yield Form(f"{name} near 1", (d,) * sums, tuple(x + "~" for x in sources), text)


def _wgmma(types, swizzle, in_registers=False, transposed=0, sign=1, tame="~"):
    """Each thread puts 16 words into 8 KiB of shared memory, which both operands are read from."""
    d, a, _ = types.split(".")
    k = {"f16": 16, "bf16": 16, "tf32": 8}.get(a, 32)
    name, sums = f"wgmma.mma_async.sync.aligned.m64n32k{k}.{types}", 8 if d == "f16" else 16
    width = 16 if swizzle == 0 else 256 >> swizzle
    leading, stride = (16 * width if transposed and swizzle else 128), max(8 * width, 256)
    layout = swizzle << 62 | stride // 16 << 32 | leading // 16 << 16
    flags = (
        "" if d == "s32" else f", {sign}, 1" + f", {transposed}" * (k == 16) * (2 - in_registers)
    )
    text = "".join(
        f"st.shared.v4.b32 [tile_at+{4 * i}], {_listed('a', i, 4)};" for i in (0, 4, 8, 12)
    )
    text += "".join(f"mov.b32 d{i}, a{16 + i};" for i in range(sums))
    text += f"""fence.proxy.async; bar.sync 0; or.b64 descriptor, tile_start, {layout:#x};
        setp.eq.u32 q, 0, 0; wgmma.fence.sync.aligned;
        {name} {_listed("d", 0, sums)}, {_listed("a", 0, 4) if in_registers else "descriptor"},
            descriptor, q{flags};
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; bar.sync 0;"""
    d, a = (_PACKED.get(x, x.replace("8", "8x4")) for x in (d, a))
    label = (
        f"{name} swizzle={swizzle} registers={in_registers:d} transposed={transposed} sign={sign}"
    )
    return Form(
        label + " near 1" * bool(tame), (d,) * sums, (a + tame,) * 16 + (d + tame,) * sums, text
    )


def _matrix_forms():
    for types in ("f32.f16.f16", "f16.f16.f16", "f32.bf16.bf16"):
        yield from _mma("m16n8k16", types, 4)
        yield from _mma("m16n8k8", types, 2)
    yield from _mma("m16n8k8", "f32.tf32.tf32", 4)
    yield from _mma("m16n8k4", "f32.tf32.tf32", 2)
    yield from _mma("m16n8k16", "s32.s8.s8", 2)
    for types in ("f32.e4m3.e4m3", "f32.e5m2.e4m3", "f32.e5m2.e5m2", "s32.s8.u8"):
        yield from _mma("m16n8k32", types, 4)
    for types in expand(
        "<f32.f16.f16|f16.f16.f16|f32.bf16.bf16|f32.tf32.tf32|f32.e4m3.e4m3|f32.e5m2.e5m2|s32.s8.s8>"
    ):
        yield _wgmma(types, 1, tame="")
        yield _wgmma(types, 1, in_registers=True, sign=-1)
    for swizzle in range(4):
        yield _wgmma("f32.e4m3.e4m3", swizzle)
        yield _wgmma("f32.bf16.bf16", swizzle, transposed=1)


_LISTS = INTEGERS + REALS + COMPARISONS + CONVERSIONS + REWRITES + ATOMICS + LANES
FORMS = [*itertools.chain.from_iterable(itertools.starmap(forms, _LISTS)), *_matrix_forms()]
