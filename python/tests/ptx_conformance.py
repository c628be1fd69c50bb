"""Holds the emulator's instructions to recordings from a Hopper GPU.

python ptx_conformance.py record   on an H100 or H200, writes the recordings anew
python ptx_conformance.py sweep    anywhere, checks all 2^32 inputs of each approximate function
"""

import concurrent.futures
import functools
import hashlib
import sys
from pathlib import Path

import numpy as np
from ptx_forms import FORMS, expand
from ptx_operands import CASES, bits_of, lanes_of, operands
from ptx_runners import HEADER, on_emulator, on_gpu

RECORDINGS = Path(__file__).with_name("ptx_on_hopper.txt")
THREADS = 128
APPROXIMATE = [*expand("<rcp|rsqrt|sqrt|ex2|lg2|sin|cos>.approx<|.ftz>.f32"), "tanh.approx.f32"]
#: Each is the first input, the step between inputs, and the number of runs of 2^20 inputs.
SWEEPS = {"all": (0, 1, 4096), "from 1 to 4": (0x3F800000, 1, 16), "every 4099th": (0, 4099, 1)}

_cached_operands = functools.cache(operands)


def _register(kind):
    return "pred" if kind == "pred" else f"b{max(bits_of(kind), 16)}"


def kernel_of(form):
    last_type = form.name.split(" ")[0].rpartition(".")[2]
    width = _register(form.results[0])
    lines = [f".reg .{_register(kind)} a{i};" for i, kind in enumerate(form.sources)]
    lines += [f".reg .{_register(kind)} d{i};" for i, kind in enumerate(form.results)]
    for i, kind in enumerate(form.sources):
        at = f"[from+{8 * CASES * i}]"
        is_flag = kind == "pred"
        lines.append(
            f"ld.global.b32 word, {at}; setp.ne.u32 a{i}, word, 0;"
            if is_flag
            else f"ld.global.{_register(kind)} a{i}, {at};"
        )
    lines.append(form.text.replace(".T ", f".{last_type} ").replace("BITS", width))
    for i, kind in enumerate(form.results):
        at = f"[to+{8 * CASES * i}]"
        is_flag = kind == "pred"
        lines.append(
            f"selp.b32 word, 1, 0, d{i}; st.global.b32 {at}, word;"
            if is_flag
            else f"st.global.{_register(kind)} {at}, d{i};"
        )
    body = "\n".join(lines)
    return f"""{HEADER}.visible .entry k(.param .u64 sources, .param .u64 results) {{
        .reg .b64 from, to, step, global_at, tile_start, descriptor;
        .reg .b32 i, word, shared_at, tile_at;
        .reg .pred q;
        .reg .{width.replace("pred", "b32")} t<2>;
        .shared .align 1024 .b8 tile[{64 * THREADS}];
        mov.u32 i, %tid.x; mul.wide.u32 step, i, 8;
        ld.param.u64 from, [sources]; add.u64 from, from, step;
        ld.param.u64 to, [results]; add.u64 to, to, step;
        mov.u32 word, tile; mad.lo.u32 tile_at, i, 64, word; mov.u32 shared_at, tile_at;
        bfe.u32 word, word, 4, 14; cvt.u64.u32 tile_start, word;
    next:
        mov.b64 global_at, to;
        {body}
        add.u64 from, from, {8 * THREADS}; add.u64 to, to, {8 * THREADS}; add.u32 i, i, {THREADS};
        setp.lt.u32 q, i, {CASES}; @q bra next;
        ret;
    }}"""


def sources_of(form):
    return np.stack([_cached_operands(kind, i) for i, kind in enumerate(form.sources)])


def results_of(form, run):
    results = np.zeros((len(form.results), CASES), np.uint64)
    assert (fault := run(kernel_of(form), [sources_of(form), results], 1, THREADS)) is None, fault
    return results


def digest_of(form, run):
    results = results_of(form, run)
    for row, kind in zip(results, form.results, strict=True):
        # Which NaN an F64 operation gives is not modelled.
        if lanes_of(kind)[0] == "f64":
            row[np.isnan(row.view(np.float64))] = 2**63 - 1
    return hashlib.sha256(results.tobytes()).hexdigest()[:12]


def checksums(instruction, first, step, runs, run):
    """A block takes 2^20 inputs, and each of its threads sums up a share of the results."""
    text = f"""{HEADER}.visible .entry k(.param .u64 sums) {{
        .reg .b32 x, y, i, left; .reg .b64 sum, at; .reg .pred more;
        mov.u32 i, %ctaid.x; mov.u32 y, %tid.x; mad.lo.u32 i, i, 32, y;
        mad.lo.u32 x, i, {(step << 15) % 2**32}, {first}; mov.u32 left, {1 << 15};
        mov.u64 sum, 0;
    next:
        {instruction} y, x; mad.wide.u32 sum, y, x, sum; mad.lo.u64 sum, sum, 3, 1;
        add.u32 x, x, {step}; sub.u32 left, left, 1; setp.ne.u32 more, left, 0; @more bra next;
        ld.param.u64 at, [sums]; mad.wide.u32 at, i, 8, at; st.global.u64 [at], sum;
        ret;
    }}"""
    sums = np.zeros(32 * runs, np.uint64)
    assert (fault := run(text, [sums], runs, 32)) is None, fault
    return sums


def digest_of_sweep(instruction, sweep, run):
    return hashlib.sha256(checksums(instruction, *SWEEPS[sweep], run).tobytes()).hexdigest()[:12]


def recorded():
    lines = (line.split(" ", 1) for line in RECORDINGS.read_text().splitlines() if line[0] != "#")
    return {name: digest for digest, name in lines}


def measured_on_gpu():
    digests = {form.name: digest_of(form, on_gpu) for form in FORMS}
    for instruction in APPROXIMATE:
        digests |= {
            f"{instruction} on {x}": digest_of_sweep(instruction, x, on_gpu) for x in SWEEPS
        }
    return digests


def _sweep_agrees(instruction):
    agrees = digest_of_sweep(instruction, "all", on_emulator) == recorded()[f"{instruction} on all"]
    print(instruction, "equals its recording" if agrees else "DIFFERS", flush=True)
    return agrees


if __name__ == "__main__":
    if sys.argv[1:] == ["record"]:
        lines = [f"{digest} {name}\n" for name, digest in measured_on_gpu().items()]
        RECORDINGS.write_text("# Written by ptx_conformance.py.\n" + "".join(lines))
    elif sys.argv[1:] == ["sweep"]:
        with concurrent.futures.ProcessPoolExecutor() as pool:
            sys.exit(not all(list(pool.map(_sweep_agrees, APPROXIMATE))))
    else:
        sys.exit(__doc__)
