// What every call shares.
//
// Calls enqueue work on a stream of the current device. They never synchronise or allocate, keep no
// state, and can be captured in a CUDA graph. Pointers are to device memory and need only be
// aligned to their element. Sizes, strides and leading dimensions count elements.
#pragma once

#include <cstdint>

// The same source is built for the GPU and for the emulator, and one program may hold both.
#ifndef FP8CHECK_TARGET
#define FP8CHECK_TARGET cuda
#endif

struct CUstream_st;

namespace fp8check::kernels {

/// A cudaStream_t.
using Stream = CUstream_st*;

enum class Type : uint8_t { e4m3, e5m2, bf16, f16, f32 };

/// In `row` layout a matrix's second index is contiguous; in `col` layout, its first.
enum class Layout : uint8_t { row, col };

/// How a call ended. Unless `code` is `ok` or `cuda_error`, nothing was enqueued.
struct [[nodiscard]] Status {
  enum class Code : uint8_t { ok, invalid_argument, unsupported_device, cuda_error };

  Code code = Code::ok;
  const char* argument = "";  ///< The member at fault, such as "a".
  const char* reason = "";    ///< What is wrong with it.

  [[nodiscard]] bool ok() const { return code == Code::ok; }
};

}  // namespace fp8check::kernels
