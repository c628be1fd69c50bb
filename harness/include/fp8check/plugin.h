/* The interface through which fp8check runs anyone's kernel. It is C, and needs no library.
 *
 * Members are only ever added at the end of a struct. */
#ifndef FP8CHECK_PLUGIN_H_
#define FP8CHECK_PLUGIN_H_

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "plugin_v1.h"

#define FP8CHECK_PLUGIN_VERSION 2

#ifdef __cplusplus
#define FP8CHECK_OR_ZERO = {}
#define FP8CHECK_EXTERN extern "C"
#define FP8CHECK_NULL nullptr
#else
#define FP8CHECK_OR_ZERO
#define FP8CHECK_EXTERN extern
#define FP8CHECK_NULL NULL
#endif

enum {
  FP8CHECK_E4M3,
  FP8CHECK_E5M2,
  FP8CHECK_BF16,
  FP8CHECK_F16,
  FP8CHECK_F32,
  FP8CHECK_E8M0,
  FP8CHECK_I32
};

/* A tensor of a call. Element (i, j) is at data + i * strides[0] + j * strides[1], counted in
 * elements. A scalar has rank 0. */
typedef struct fp8check_argument {
  const char* name;
  void* data;
  int32_t type;
  int32_t is_output;
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides;
  /* If it holds scales: the rows and columns of their operand that one covers. 0 means all. */
  int64_t scale_rows, scale_cols;
} fp8check_argument;

/* A size or an option of a call, under the name of its key in a case line. */
typedef struct fp8check_attribute {
  const char* name;
  const char* text; /* As the line has it, such as "128", "row" or "3,0,5". */
  int64_t number;   /* The first of `numbers`, or 0. */
  size_t count;     /* Of `numbers`: one, or those of a list. A choice that is a word has none. */
  const int64_t* numbers;
} fp8check_attribute;

/* `fp8check list` shows the tensors and the keys of each operation. A call and all that it points
 * to are good until the function returns; the tensors' data, until the work is done. */
typedef struct fp8check_call {
  const char* operation;
  size_t tensor_count;
  const fp8check_argument* const* tensors;
  size_t attribute_count;
  const fp8check_attribute* const* attributes;
  void* stream; /* A cudaStream_t, on which all the work must go. */
} fp8check_call;

/* Null if the call has no such tensor, such as a bias. */
static inline const fp8check_argument* fp8check_find_tensor(const fp8check_call* call,
                                                            const char* name) {
  for (size_t i = 0; i < call->tensor_count; ++i) {
    if (strcmp(call->tensors[i]->name, name) == 0) return call->tensors[i];
  }
  return FP8CHECK_NULL;
}

/* Null if the operation and the kernel have no such key. */
static inline const fp8check_attribute* fp8check_find_attribute(const fp8check_call* call,
                                                                const char* name) {
  for (size_t i = 0; i < call->attribute_count; ++i) {
    if (strcmp(call->attributes[i]->name, name) == 0) return call->attributes[i];
  }
  return FP8CHECK_NULL;
}

/* Set `operation` and `run`. `run` returns null once the work is enqueued, or else its reason for
 * refusing the call, having written nothing. */
typedef struct fp8check_kernel {
  const char* name FP8CHECK_OR_ZERO; /* Up to 64 of a-z, 0-9, _ and -. */
  /* What it takes, such as "k%16 bias=none". Null has it found, from what `run` refuses. */
  const char* domain FP8CHECK_OR_ZERO;
  /* Version 1: one of these three takes the place of `operation` and `run`. */
  const char* (*gemm)(const fp8check_gemm*)FP8CHECK_OR_ZERO;
  const char* (*quantize)(const fp8check_quantize*)FP8CHECK_OR_ZERO;
  const char* (*amax)(const fp8check_amax*)FP8CHECK_OR_ZERO;
  /* The name of an arithmetic or, for quantize and amax, of a convention. Null has it found. */
  const char* held_to FP8CHECK_OR_ZERO;
  int32_t on_host FP8CHECK_OR_ZERO; /* It is CPU code, and gets host memory. */

  const char* operation FP8CHECK_OR_ZERO; /* Such as "gemm". */
  const char* (*run)(const fp8check_call*)FP8CHECK_OR_ZERO;
  /* Keys of its own, each with its choices, the default first: "stages=2,3,4 swizzle=on,off". Cases
   * try every choice, which arrives as an attribute. */
  const char* keys FP8CHECK_OR_ZERO;
  /* If it gives more than 0, the call gets a guarded tensor "workspace" of that many bytes. */
  size_t (*workspace_bytes)(const fp8check_call*) FP8CHECK_OR_ZERO;
} fp8check_kernel;

typedef struct fp8check_plugin {
  int32_t version;
  size_t kernel_bytes;
  size_t kernel_count;
  const fp8check_kernel* kernels;
} fp8check_plugin;

/* Once in a shared library, with one kernel or several:
 *   FP8CHECK_PLUGIN({.name = "mine", .operation = "gemm", .run = launch}, {...}) */
#define FP8CHECK_PLUGIN(...)                                                                      \
  FP8CHECK_EXTERN __attribute__((visibility("default"))) fp8check_plugin fp8check_describe(void); \
  fp8check_plugin fp8check_describe(void) {                                                       \
    static const fp8check_kernel kernels[] = {__VA_ARGS__};                                       \
    const fp8check_plugin plugin = {FP8CHECK_PLUGIN_VERSION, sizeof kernels[0],                   \
                                    sizeof kernels / sizeof kernels[0], kernels};                 \
    return plugin;                                                                                \
  }

#endif /* FP8CHECK_PLUGIN_H_ */
