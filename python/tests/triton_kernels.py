"""Triton kernels that are no GEMM or quantizer, each behind a wrapper that assumes CUDA."""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.autotune([triton.Config({"ROWS": rows}) for rows in (64, 16)], key=["length"])
@triton.jit
def attention_kernel(q, k, v, out, length, ROWS: tl.constexpr):
    rows, dims = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, 64)
    queries = tl.load(q + rows[:, None] * 64 + dims)
    largest, weight = tl.full([ROWS], -1e9, tl.float32), tl.zeros([ROWS], tl.float32)
    total = tl.zeros([ROWS, 64], tl.float32)
    for first in range(0, length, 64):
        at = (first + tl.arange(0, 64))[:, None] * 64 + dims
        scores = tl.dot(queries, tl.load(k + at).T) / 8
        before, largest = largest, tl.maximum(largest, tl.max(scores, 1))
        shares, decay = tl.exp(scores - largest[:, None]), tl.exp(before - largest)
        weight = weight * decay + tl.sum(shares, 1)
        total = tl.dot(shares.to(queries.dtype), tl.load(v + at), total * decay[:, None])
    tl.store(out + rows[:, None] * 64 + dims, total / weight[:, None])


def attention(q, k, v):
    assert q.is_cuda and q.device.type == "cuda"
    assert torch.cuda.get_device_capability(q.device) >= (8, 9)
    out = torch.empty(q.shape, device="cuda")
    with torch.cuda.device(q.device):
        attention_kernel[lambda meta: (len(q) // meta["ROWS"],)](q, k, v, out, len(k))
    torch.cuda.synchronize()
    return out


@triton.jit
def cache_kernel(values, slots, cache, scale):
    dims = tl.arange(0, 128)
    row = tl.load(values + tl.program_id(0) * 128 + dims) / scale
    tl.store(cache + tl.load(slots + tl.program_id(0)) * 128 + dims, row.to(tl.float8e4nv))


def write_cache(values, slots):
    cache = torch.zeros(8, 128, device=values.device, dtype=torch.float8_e4m3fn)
    cache_kernel[len(slots),](values, torch.tensor(slots).cuda(), cache, 0.3)
    return cache


@triton.jit
def descriptor_kernel(a, b, out, m, n, k):
    b = tl.make_tensor_descriptor(b, [n, k], [k, 1], [64, 128])
    row, col = tl.program_id(0) * 64, tl.program_id(1) * 64
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, k, 128):
        total += tl.dot(a.load([row, first]), b.load([col, first]).T)
    out.store([row, col], total)


def gemm_by_descriptors(a, b):
    """The host makes two of its descriptors, and the kernel the third."""
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))
    (m, k), n = a.shape, len(b)
    out = a.new_empty((m, n), dtype=torch.float32)
    boxes = TensorDescriptor.from_tensor(a, [64, 128]), TensorDescriptor.from_tensor(out, [64, 64])
    descriptor_kernel[triton.cdiv(m, 64), triton.cdiv(n, 64)](boxes[0], b, boxes[1], m, n, k)
    return out


@triton.jit
def row_amax_kernel(x, out, stride, length, INDEX: tl.constexpr):
    cols = tl.arange(0, 512)
    row = tl.load(x + tl.program_id(0).to(INDEX) * stride + cols, cols < length, 0)
    tl.store(out + tl.program_id(0), tl.max(tl.abs(row)))


@triton.jit
def gather_kernel(table, out, BOUND: tl.constexpr):
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    total = tl.sum(tl.load(row + tl.arange(0, 256)))
    tl.device_assert(total < BOUND, "too large")
    tl.store(out + tl.program_id(0), total)


def sums_of(rows, bound=1e9):
    table = torch.tensor([row.data_ptr() for row in rows], device="cuda")
    out = torch.empty(len(rows), device="cuda")
    gather_kernel[len(rows),](table, out, bound, debug=True)
    return out


@triton.jit
def cast_kernel(x, scale, out, count):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    if count < 0:
        tl.store(scale, 0.0)
    values = tl.load(x + at, at < count).to(tl.float32)
    tl.store(out + at, tl.div_rn(values, tl.load(scale)).to(tl.float8e4nv), at < count)


@triton.jit
def foreign_instruction_kernel(out):
    zero = tl.zeros([32], tl.int32)
    text: tl.constexpr = "vabsdiff4.u32.u32.u32 $0, $1, $1, $1;"
    tl.store(
        out + tl.arange(0, 32), tl.inline_asm_elementwise(text, "=r,r", [zero], tl.int32, True, 1)
    )


@triton.jit
def dependent_amax_kernel(x, out, count, WAITS: tl.constexpr):
    if WAITS:
        tl.extra.cuda.gdc_wait()
    at = tl.arange(0, 256)
    tl.store(out, tl.max(tl.abs(tl.load(x + at, at < count, 0))))


def dependent_amax(x, waits):
    out = torch.empty((), device=x.device)
    dependent_amax_kernel[1,](x, out, x.numel(), waits, launch_pdl=True)
    return out
