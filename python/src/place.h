// What the operators share: where a call runs, and tensors in the kernels' terms.
//
// Tensors on a GPU go to the kernels. Those on the host go to the reference, under the Arithmetic
// that an H100 would plan for the same call. Operands have rows or columns that are contiguous.
#pragma once

#include <nanobind/stl/tuple.h>

#include "fp8check/emulator/machine.h"
#include "fp8check/reference/gemm.h"
#include "library/kernel_library.h"
#include "tensor.h"

namespace fp8check::python {

/// On the host, the emulated kernels only plan.
class Place {
 public:
  Place(const Tensor& operand, uintptr_t stream);

  [[nodiscard]] bool is_gpu() const { return gpu_; }
  [[nodiscard]] kernels::Stream stream() const { return stream_; }
  [[nodiscard]] const kernels::KernelLibrary& kernels() const;

  /// From PyTorch's allocator, which hands it out again only behind this call on the stream.
  void* workspace(const nb::callable& allocate, size_t bytes);

 private:
  bool gpu_;
  kernels::Stream stream_;
  emulator::Machine h100_;
  MaybeTensor workspace_;
};

const kernels::KernelLibrary& gpu_kernels();

/// Throws unless it is ok.
void require(const kernels::Status& status);

reference::Arithmetic arithmetic_of(const kernels::GemmPlan& plan);

struct Lines {
  kernels::Layout layout;
  int64_t ld;
};

Lines lines_of(const reference::MatrixView& view);
kernels::Type to_kernels(reference::Type type);
kernels::Input input_of(const Tensor& x);
kernels::GemmOutput output_of(const MaybeTensor& out, const MaybeTensor& scale = {});
kernels::GemmBias bias_of(const MaybeTensor& bias);

/// From `_scales.Scales.export`: the first element, and the numbers of its kind, layout and `ld`.
using ExportedScales = std::tuple<MaybeTensor, int, int, int64_t>;
kernels::Scales scales_of(const ExportedScales& exported);

void bind_gemm_operators(nb::module_& module);
void bind_linear_operators(nb::module_& module);
void bind_quantize_operators(nb::module_& module);

}  // namespace fp8check::python
