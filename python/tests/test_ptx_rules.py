"""What the emulator makes of hand-written PTX: its races, its waits, and what it cannot run."""

import re

import numpy as np
import pytest
from ptx_runners import HEADER, on_emulator

SEEDS = range(8)
RACE = r"PTX line \d+ .*race: .*PTX line \d+"


def kernel(body, before=""):
    """`data` is a global array, `mine` its word for this thread, and `tile` is shared memory."""
    return f"""{HEADER}{before}.visible .entry k(.param .u64 first) {{
        .reg .b64 data, mine, rd<4>; .reg .b32 t, block, base, own, r<9>; .reg .pred p, leads;
        .shared .align 128 .b8 tile[1024]; .shared .align 8 .b64 full;
        ld.param.u64 data, [first]; mov.u32 t, %tid.x; mov.u32 block, %ctaid.x;
        mad.wide.u32 mine, t, 4, data; mov.u32 base, tile; mad.lo.u32 own, t, 4, base;
        setp.eq.u32 leads, t, 0;
        {body}
        ret;
    }}"""


def run(body, before="", **options):
    data = np.arange(256, dtype=np.uint32)
    return on_emulator(kernel(body, before), [data], **{"block": 64} | options), data


_INIT = "@leads mbarrier.init.shared.b64 [full], 1;"
_WAIT = "again: mbarrier.try_wait.parity.shared.b64 p, [full], 0; @!p bra again;"
#: Each is right, and has a race without any one of its parts in <>. With its launch, and data[0].
PROTOCOLS = {
    "a barrier": (
        """st.shared.u32 [own], t; <bar.sync 0;>
        xor.b32 r0, own, 128; ld.shared.u32 r1, [r0]; <bar.sync 0;>
        st.shared.u32 [own], r1; st.global.u32 [mine], r1;""",
        {},
        32,
    ),
    "a barrier of a warp": (
        """st.shared.u32 [own], t; shfl.sync.bfly.b32 r1, t, 1, 31, -1; <bar.warp.sync -1;>
        xor.b32 r0, own, 4; ld.shared.u32 r1, [r0]; st.global.u32 [mine], r1;""",
        {},
        1,
    ),
    "cp.async": (
        """cp.async.ca.shared.global [own], [mine+256], 4; cp.async.commit_group;
        <cp.async.wait_group 0;> <bar.sync 0;>
        xor.b32 r0, own, 128; ld.shared.u32 r1, [r0]; st.global.u32 [mine], r1;""",
        {},
        96,
    ),
    "a bulk load": (
        f"""{_INIT} <bar.sync 0;>
        @leads mbarrier.arrive.expect_tx.shared.b64 _, [full], 256;
        @leads cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes
            [tile], [data+512], 256, [full];
        <{_WAIT}> ld.shared.u32 r1, [own]; st.global.u32 [mine], r1;""",
        {},
        128,
    ),
    "a bulk store": (
        """add.u32 r1, t, 7; st.shared.u32 [own], r1; <fence.proxy.async;> <bar.sync 0;>
        @leads cp.async.bulk.global.shared::cta.bulk_group [data], [tile], 256;
        cp.async.bulk.commit_group; <cp.async.bulk.wait_group.read 0;> <bar.sync 0;>
        st.shared.u32 [own], t;""",
        {},
        7,
    ),
    "a bulk store, and a fence that comes too late for it": (
        """st.shared.u32 [own], 9; <fence.proxy.async;> bar.sync 0;
        @leads cp.async.bulk.global.shared::cta.bulk_group [data], [tile], 256;
        cp.async.bulk.commit_group; fence.proxy.async; bar.sync 0; cp.async.bulk.wait_group 0;""",
        {},
        9,
    ),
    "a flag between blocks": (
        """@!leads ret; mad.wide.u32 rd0, block, 4, data;
        spin: ld.relaxed.gpu.global.u32 r0, [data+4]; sub.u32 r0, r0, 1;
        setp.ne.u32 p, r0, block; @p bra spin; <fence.acq_rel.gpu;>
        ld.global.u32 r1, [data]; mad.lo.u32 r1, r1, 10, block; st.global.u32 [data], r1;
        <membar.gl;> red.relaxed.gpu.global.add.u32 [data+4], 1;""",
        {"grid": 5},
        1234,
    ),
    "a lock": (
        """spin: atom<.acquire>.gpu.global.cas.b32 r0, [data+4], 1, 2;
        setp.ne.u32 p, r0, 1; @p bra spin;
        ld.global.u32 r1, [data]; add.u32 r1, r1, 1; st.global.u32 [data], r1;
        atom<.release>.gpu.global.exch.b32 r0, [data+4], 1;""",
        {"grid": 3},
        192,
    ),
    "another block's memory": (
        """add.u32 r1, block, 5; st.shared.u32 [own], r1;
        <barrier.cluster.arrive; barrier.cluster.wait;>
        xor.b32 r0, block, 1; mapa.shared::cluster.u32 r0, own, r0; ld.shared::cluster.u32 r1, [r0];
        barrier.cluster.arrive; barrier.cluster.wait;
        setp.eq.u32 p, block, 0; @p st.global.u32 [mine], r1;""",
        {"grid": 2, "cluster": 2},
        6,
    ),
    "a wgmma": (
        """mov.b32 r0, 0x38383838; st.shared.u32 [own], r0; st.shared.u32 [own+512], r0;
        <fence.proxy.async;> <bar.sync 0;>
        bfe.u32 r5, base, 4, 14; cvt.u64.u32 rd0, r5; setp.ne.u32 p, 0, 0;
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3 {r1, r2, r3, r4}, rd0, rd0, p, 1, 1;
        wgmma.commit_group.sync.aligned; <wgmma.wait_group.sync.aligned 0;>
        cvt.rni.u32.f32 r1, r1; st.global.u32 [mine], r1;""",
        {"block": 128},
        32,
    ),
}


def without(body, index):
    parts = re.split("[<>]", body)
    return "".join(part for i, part in enumerate(parts) if i != 2 * index + 1)


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_protocol_passes_and_races_without_any_of_its_parts(name):
    body, launch, first_word = PROTOCOLS[name]
    for seed in SEEDS:
        fault, data = run(without(body, -1), seed=seed, **launch)
        assert (fault, data[0]) == (None, first_word)
        for index in range(body.count("<")):
            fault, _ = run(without(body, index), seed=seed, **launch)
            assert re.search(f"{RACE}|not initialised|has exited", fault or ""), (index, fault)


@pytest.mark.parametrize(
    "body",
    [
        "st.shared.u32 [tile], 5; bar.sync 0; ld.shared.u32 r0, [tile]; st.global.u32 [data], r0;",
        "ld.shared.u32 r0, [own];",
        "setp.gt.u32 p, t, 40; @p exit; bar.sync 0;",
        """setp.gt.u32 p, t, 31; @p bra late; st.shared.u32 [own], t; bar.arrive 1, 64; ret;
        late: bar.sync 1, 64; ld.shared.u32 r0, [own+-128];""",
        """@leads bra set; spin: ld.volatile.shared.u32 r0, [tile]; setp.ne.u32 p, r0, 1;
        @p bra spin; ret; set: st.volatile.shared.u32 [tile], 1;""",
        f"""{_INIT} bar.sync 0; mov.u32 r0, 0; again: add.u32 r0, r0, 1; setp.gt.u32 p, r0, 50;
        @p ret; mbarrier.test_wait.parity.shared.b64 p, [full], 0; @!p bra again;""",
        "bra over; tcgen05.fence::before_thread_sync; over:",
    ],
    ids=["one value", "padding", "exits", "arrive", "volatile", "giving up", "not reached"],
)
def test_what_the_memory_model_allows_is_no_fault(body):
    assert [run(body, seed=seed)[0] for seed in SEEDS] == [None] * len(SEEDS)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("st.global.u32 [data], t;", RACE),
        ("ld.global.u32 r0, [data+1024];", "4-byte read at byte 1024 of array 0, which has 1024"),
        ("st.u32 [data+-4], t;", "out-of-bounds 4-byte write at byte -4"),
        ("ld.global.v2.u32 {r0, r1}, [data+4];", "misaligned"),
        ("ld.shared.u32 r0, [tile+2048];", "byte 2048 of shared memory"),
        (".local .b8 stack[8]; st.local.u32 [stack+8], t;", "byte 8 of local memory"),
        (f"{_INIT} bar.sync 0; {_WAIT}", "deadlock.*waits for an mbarrier at PTX line"),
        ("@leads bar.sync 1, 64; @!leads bar.sync 2, 64;", "diverged"),
        ("setp.lt.u32 p, t, 32; @p bar.sync 1, 64; @!p bar.sync 2, 64;", "deadlock"),
        ("spin: ld.volatile.global.u32 r0, [data]; bra spin;", "deadlock.*a flag in memory"),
        ("forever: bra forever;", r"PTX line \d+ .*endless loop"),
        ("forever: bar.sync 0; bra forever;", "endless loop"),
        ("trap;", "trapped"),
    ],
)
def test_a_fault_is_named(body, message):
    limit = 10**5 if "forever" in body else 2**31
    assert re.search(message, run(body, max_instructions=limit)[0])


_DOUBLE = """.func (.param .b32 result) twice(.param .b32 x) {
    .reg .b32 r; ld.param.b32 r, [x]; add.u32 r, r, r; st.param.b32 [result], r; BODY ret; }
"""
_CALL = """{ .param .b32 a; .param .b32 b; st.param.b32 [a], r;
    call (b), twice, (a); ld.param.b32 r, [b]; }"""


def test_functions_tables_and_variables():
    before = _DOUBLE.replace("BODY", "")
    before += ".const .u32 table[2] = {3, 0x10}; .global .u64 pointer = generic(table)+4;"
    body = f""".reg .b32 r; ld.global.u64 rd0, [pointer]; ld.u32 r, [rd0]; {_CALL}
        ways: .branchtargets even, odd; and.b32 r0, t, 1; brx.idx r0, ways;
        even: add.u32 r, r, 1; odd: st.global.u32 [mine], r;"""
    fault, data = run(body, before)
    assert (fault, *data[:2]) == (None, 33, 32)


def test_a_parameter_may_have_a_short_address():
    fault, data = run("""mov.b32 r0, first; ld.param.u64 rd0, [r0]; cvt.u64.u32 rd1, r0;
        cvta.param.u64 rd1, rd1; ld.u64 rd1, [rd1];
        @leads st.global.u32 [rd0], 7; @leads st.global.u32 [rd1+4], 8;""")
    assert (fault, *data[:2]) == (None, 7, 8)


def test_activemask_gives_the_lanes_that_came():
    fault, data = run("setp.gt.u32 p, t, 4; @p ret; activemask.b32 r0; st.global.u32 [mine], r0;")
    assert (fault, *data[:6]) == (None, *[31] * 5, 5)


@pytest.mark.parametrize(
    ("body", "before", "named"),
    [
        ("tcgen05.fence::before_thread_sync;", "", "tcgen05.fence::before_thread_sync"),
        ("add.unheard_of.u32 r0, t, t;", "", "add.unheard_of.u32"),
        ("min.f32 r0, t, t, t;", "", "min.f32"),
        ("mov.u32 r0, %pm0;", "", "the operand %pm0"),
        ("add.u32 r0, (1 << 2), t;", "", "add.u32 r0"),
        (f".reg .b32 r; {_CALL}", _DOUBLE.replace("BODY", _CALL), "recursion"),
    ],
)
def test_what_is_not_modelled_is_unsupported(body, before, named):
    fault, _ = run(body, before)
    assert re.match(rf"unsupported: PTX line \d+: .* model {re.escape(named)}.* on a GPU", fault)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "'.version'"),
        (kernel("")[:-1], "the text ends"),
        (kernel("{" * 100 + "}" * 100), "nested too deeply"),
        (kernel("? ;" * 10**5), "stands where"),
        (kernel("", ".global .b8 big[999999999999];"), "an array's size is over"),
        (kernel(".local .b8 big[9999999]; st.local.u32 [big], t;"), "bytes of local memory"),
        (kernel("").replace("entry k", "entry other"), "no kernel k"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_text_that_cannot_be_read_is_refused(text, reason):
    fault = on_emulator(text, [np.zeros(1, np.uint32)])
    assert fault.startswith("unsupported: ")
    assert reason in fault


def test_a_finding_gives_the_lines_of_source():
    body = """.loc 1 30 1
        .loc 2 7 1, function_name $L__info_string0, inlined_at 1 30 1
        .loc 3 99 1, function_name $L__info_string0, inlined_at 2 7 1
        st.global.u32 [data], t;"""
    files = '.file 1 "/a/main.cu"\n.file 2 "b.h"\n.file 3 "/cuda/bin/../include/cuda_fp8.hpp"\n'
    assert run(body, files)[0].count("b.h:7, from main.cu:30, PTX line") == 2


def test_a_text_past_the_limit_is_refused():
    assert "over 256 MiB" in on_emulator(HEADER + " " * 2**28, [])
