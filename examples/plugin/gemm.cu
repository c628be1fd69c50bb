// A plain CUDA GEMM, and all that it takes to have fp8check run it.
// Built with -DBROKEN, it forgets the last tile of K unless that tile is whole. With -DRACY it
// lacks a barrier, which a GPU may well forgive.
#include <cuda_fp8.h>
#include <fp8check/plugin.h>

constexpr int kTile = 16;

// out = a * transpose(b) * scale_a * scale_b, for dense E4M3 operands.
__global__ void tiled_gemm(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, const float* scale_a,
                           const float* scale_b, float* out, int m, int n, int k) {
  __shared__ float a_tile[kTile][kTile];
  __shared__ float b_tile[kTile][kTile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int64_t row = blockIdx.y * kTile + y;  // Times its stride, it may pass 2^31.
  const int64_t col0 = blockIdx.x * kTile;
#ifdef BROKEN
  const int tiles = k / kTile;
#else
  const int tiles = (k + kTile - 1) / kTile;
#endif
  float sum = 0;
  for (int tile = 0; tile < tiles; ++tile) {
    const int at = tile * kTile + x;
    a_tile[y][x] = row < m && at < k ? float(a[row * k + at]) : 0;
    b_tile[y][x] = col0 + y < n && at < k ? float(b[(col0 + y) * k + at]) : 0;
    __syncthreads();
    for (int i = 0; i < kTile; ++i) sum += a_tile[y][i] * b_tile[x][i];
#ifndef RACY
    __syncthreads();
#endif
  }
  if (row < m && col0 + x < n) out[row * n + col0 + x] = sum * (*scale_a * *scale_b);
}

// The wiring starts here.

static bool is_dense(const fp8check_argument* t, int type) {
  const bool has_dense_rows = t->shape[0] == 0 || t->strides[0] == t->shape[1];
  return t->type == type && has_dense_rows && t->strides[1] == 1;
}

static const char* launch(const fp8check_call* call) {
  const auto tensor = [&](const char* name) { return fp8check_find_tensor(call, name); };
  const fp8check_argument *a = tensor("a"), *b = tensor("b"), *out = tensor("out");
  if (!is_dense(a, FP8CHECK_E4M3) || !is_dense(b, FP8CHECK_E4M3)) return "dense E4M3 operands only";
  if (!is_dense(out, FP8CHECK_F32)) return "the output must be dense F32";
  if (tensor("scale_a")->rank != 0 || tensor("bias")) return "one scale each, and no bias";
  const int m = a->shape[0], n = b->shape[0], k = a->shape[1];
  if (m == 0 || n == 0) return nullptr;
  const dim3 grid((n + kTile - 1) / kTile, (m + kTile - 1) / kTile);
  tiled_gemm<<<grid, dim3(kTile, kTile), 0, cudaStream_t(call->stream)>>>(
      (const __nv_fp8_e4m3*)a->data, (const __nv_fp8_e4m3*)b->data,
      (const float*)tensor("scale_a")->data, (const float*)tensor("scale_b")->data,
      (float*)out->data, m, n, k);
  return nullptr;
}

FP8CHECK_PLUGIN(
    {.name = "tiled_gemm",
     .domain = "[ab].type=e4m3 [ab].layout=row *.ld=0 out.type=f32 scaling=tensor bias=none",
     .operation = "gemm",
     .run = launch})
