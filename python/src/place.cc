#include "place.h"

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>
#include <string>

namespace fp8check::python {

using kernels::Layout;
using kernels::Status;
using reference::MatrixView;
using reference::Type;

Place::Place(const Tensor& operand, uintptr_t stream)
    : gpu_(on_gpu(operand)), stream_(std::bit_cast<kernels::Stream>(stream)) {}

const kernels::KernelLibrary& Place::kernels() const {
  return gpu_ ? gpu_kernels() : kernels::libraries::emulated::kernel_library();
}

const kernels::KernelLibrary& gpu_kernels() {
#if FP8CHECK_HAS_CUDA
  return kernels::libraries::cuda::kernel_library();
#else
  throw std::runtime_error("fp8check was built without the CUDA Toolkit, for CPU tensors only");
#endif
}

void* Place::workspace(const nb::callable& allocate, size_t bytes) {
  workspace_ = nb::cast<Tensor>(allocate(bytes));
  return data_of(workspace_);
}

void require(const Status& status) {
  if (status.ok()) return;
  const std::string message = std::string(status.argument) + " " + status.reason;
  if (status.code == Status::Code::invalid_argument) throw std::invalid_argument(message);
  throw std::runtime_error(message);
}

reference::Arithmetic arithmetic_of(const kernels::GemmPlan& plan) {
  using reference::Instruction;
  return {plan.kernel == kernels::GemmKernel::hopper ? Instruction::wgmma : Instruction::mma_hopper,
          plan.promotion, plan.slices};
}

/// The stride along a side of one means nothing.
Lines lines_of(const MatrixView& v) {
  if (v.rows == 0 || v.cols == 0) return {Layout::row, 0};
  if (v.cols == 1 || v.col_stride == 1) return {Layout::row, v.rows == 1 ? 0 : v.row_stride};
  return {Layout::col, v.col_stride};
}

kernels::Type to_kernels(Type type) {
  using Theirs = kernels::Type;
  constexpr std::array kTypes{Theirs::e4m3, Theirs::e5m2, Theirs::bf16, Theirs::f16, Theirs::f32};
  return kTypes.at(static_cast<size_t>(type));
}

kernels::Input input_of(const Tensor& x) {
  const MatrixView v = view_of(x);
  return {v.data, to_kernels(v.type), v.rows, v.cols, lines_of(v).ld};
}

kernels::GemmOutput output_of(const MaybeTensor& out, const MaybeTensor& scale) {
  if (!out) return {};
  const MatrixView v = view_of(*out);
  return {data_of(out), to_kernels(v.type), lines_of(v).ld, data_of<float>(scale)};
}

kernels::GemmBias bias_of(const MaybeTensor& bias) {
  if (!bias) return {};
  const MatrixView v = view_of(*bias);
  return {v.data, to_kernels(v.type), std::max<int64_t>(v.row_stride, 1)};
}

kernels::Scales scales_of(const ExportedScales& exported) {
  using kernels::ScaleType;
  const auto& [first, kind, layout, ld] = exported;
  const size_t bytes = first ? first->itemsize() : sizeof(float);
  return {data_of(first), static_cast<kernels::ScaleKind>(kind),
          bytes == 4   ? ScaleType::f32
          : bytes == 2 ? ScaleType::bf16
                       : ScaleType::e8m0,
          static_cast<kernels::ScaleLayout>(layout), ld};
}

}  // namespace fp8check::python
