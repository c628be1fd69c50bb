// A plain CUDA GEMM, and all that it takes to have fp8check run it.
// Built with -DBROKEN, it forgets the last tile of K unless that tile is whole.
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
  const int row = blockIdx.y * kTile + y;
  const int col0 = blockIdx.x * kTile;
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
    __syncthreads();
  }
  if (row < m && col0 + x < n) out[row * n + col0 + x] = sum * (*scale_a * *scale_b);
}

// The wiring starts here.

static bool is(const fp8check_tensor& t, int type) {
  return t.type == type && t.col_stride == 1 && t.row_stride == t.cols;
}

static const char* launch(const fp8check_gemm* g) {
  if (!is(g->a, FP8CHECK_E4M3) || !is(g->b, FP8CHECK_E4M3)) return "operands must be dense E4M3";
  if (!is(g->out, FP8CHECK_F32)) return "the output must be dense F32";
  if (g->scaling != FP8CHECK_TENSOR || g->bias.data) return "one scale each, and no bias";
  if (g->m == 0 || g->n == 0) return nullptr;
  const dim3 grid((g->n + kTile - 1) / kTile, (g->m + kTile - 1) / kTile);
  tiled_gemm<<<grid, dim3(kTile, kTile), 0, cudaStream_t(g->stream)>>>(
      (const __nv_fp8_e4m3*)g->a.data, (const __nv_fp8_e4m3*)g->b.data,
      (const float*)g->scale_a.data, (const float*)g->scale_b.data, (float*)g->out.data, g->m, g->n,
      g->k);
  return nullptr;
}

FP8CHECK_PLUGIN(
    {.name = "tiled_gemm",
     .domain = "[ab].type=e4m3 [ab].layout=row *.ld=0 out.type=f32 scaling=tensor bias=none",
     .gemm = launch})
