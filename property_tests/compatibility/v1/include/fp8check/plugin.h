/* The interface through which fp8check runs anyone's kernel. It is C, and needs no library.
 *
 * Within a version, members are only ever added at the end of a struct. */
#ifndef FP8CHECK_PLUGIN_H_
#define FP8CHECK_PLUGIN_H_

#include <stddef.h>
#include <stdint.h>

#define FP8CHECK_PLUGIN_VERSION 1

#ifdef __cplusplus
#define FP8CHECK_OR_ZERO = {}
#define FP8CHECK_EXTERN extern "C"
#else
#define FP8CHECK_OR_ZERO
#define FP8CHECK_EXTERN extern
#endif

enum { FP8CHECK_E4M3, FP8CHECK_E5M2, FP8CHECK_BF16, FP8CHECK_F16, FP8CHECK_F32 };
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

/* Set one of the three functions. It returns null once the work is enqueued, or else its reason for
 * refusing the call, having written nothing. */
typedef struct fp8check_kernel {
  const char* name FP8CHECK_OR_ZERO;   /* Up to 64 of a-z, 0-9, _ and -. */
  const char* domain FP8CHECK_OR_ZERO; /* What it takes, such as "k%16 bias=none". */
  const char* (*gemm)(const fp8check_gemm*)FP8CHECK_OR_ZERO;
  const char* (*quantize)(const fp8check_quantize*)FP8CHECK_OR_ZERO;
  const char* (*amax)(const fp8check_amax*)FP8CHECK_OR_ZERO;
  /* The name of an arithmetic or, for quantize and amax, of a convention. Null has it found. */
  const char* held_to FP8CHECK_OR_ZERO;
  int32_t on_host FP8CHECK_OR_ZERO; /* It is CPU code, and gets host memory. */
} fp8check_kernel;

typedef struct fp8check_plugin {
  int32_t version;
  size_t kernel_bytes;
  size_t kernel_count;
  const fp8check_kernel* kernels;
} fp8check_plugin;

/* Once in a shared library: FP8CHECK_PLUGIN({.name = "mine", .gemm = launch}, {...}) */
#define FP8CHECK_PLUGIN(...)                                                                      \
  FP8CHECK_EXTERN __attribute__((visibility("default"))) fp8check_plugin fp8check_describe(void); \
  fp8check_plugin fp8check_describe(void) {                                                       \
    static const fp8check_kernel kernels[] = {__VA_ARGS__};                                       \
    const fp8check_plugin plugin = {FP8CHECK_PLUGIN_VERSION, sizeof kernels[0],                   \
                                    sizeof kernels / sizeof kernels[0], kernels};                 \
    return plugin;                                                                                \
  }

#endif /* FP8CHECK_PLUGIN_H_ */
