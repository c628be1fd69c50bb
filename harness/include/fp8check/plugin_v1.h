/* The calls of version 1 of the plug-in interface, which has a struct for each of three operations.
 * Include fp8check/plugin.h, which has the call that serves every operation. */
#ifndef FP8CHECK_PLUGIN_V1_H_
#define FP8CHECK_PLUGIN_V1_H_

#include <stdint.h>

enum { FP8CHECK_TENSOR, FP8CHECK_ROW, FP8CHECK_BLOCK };

/* Element (i, j) is at data + i * row_stride + j * col_stride, counted in elements. `data` is null
 * where a call has no such tensor. A scalar is [1,1] and a vector is [N,1]. */
typedef struct fp8check_tensor {
  void* data;
  int32_t type;
  int64_t rows, cols;
  int64_t row_stride, col_stride;
} fp8check_tensor;

/* out [M,N] = a [M,K] * transpose(b [N,K]) * scale_a * scale_b + bias [N]. */
typedef struct fp8check_gemm {
  int64_t m, n, k;
  fp8check_tensor a, b, out, bias;
  /* F32: scalars; [M,1] and [N,1]; or [M, ceil(K/128)] and [ceil(N/128), ceil(K/128)]. */
  fp8check_tensor scale_a, scale_b;
  fp8check_tensor out_scale; /* Multiplies an FP8 output before its cast. */
  int32_t scaling;
  int32_t fast; /* Fast accumulation is asked for. */
  void* stream; /* A cudaStream_t, on which all the work must go. */
} fp8check_gemm;

typedef struct fp8check_quantize {
  fp8check_tensor x, out;
  fp8check_tensor scale; /* Read if `scale_is_given`, and otherwise written. */
  fp8check_tensor amax;  /* Of all of x, if the domain has amax=overwrite. */
  int32_t scale_is_given;
  int32_t scaling;
  int32_t block_rows; /* A block is 1 or 128 rows of 128 columns. */
  void* stream;
} fp8check_quantize;

typedef struct fp8check_amax {
  fp8check_tensor x, amax;
  void* stream;
} fp8check_amax;

#endif /* FP8CHECK_PLUGIN_V1_H_ */
