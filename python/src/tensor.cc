#include "tensor.h"

#include <stdexcept>

namespace fp8check::python {

using reference::Matrix;
using reference::MatrixView;
using reference::Type;

nb::dlpack::dtype dtype_of(Type type) {
  const nb::dlpack::dtype half{static_cast<uint8_t>(nb::dlpack::dtype_code::Float), 16, 1};
  return std::array{nb::dtype<uint8_t>(), nb::dtype<int8_t>(), nb::dtype<int16_t>(), half,
                    nb::dtype<float>()}
      .at(static_cast<size_t>(type));
}

MatrixView view_of(const Tensor& tensor) {
  const auto side = [&](size_t i) {
    return i < tensor.ndim() ? static_cast<int64_t>(tensor.shape(i)) : 1;
  };
  const auto stride = [&](size_t i) { return i < tensor.ndim() ? tensor.stride(i) : 1; };
  for (const Type type : {Type::e4m3, Type::e5m2, Type::bf16, Type::f16, Type::f32}) {
    if (tensor.dtype() != dtype_of(type) || tensor.ndim() > 2) continue;
    return {type, tensor.data(), side(0), side(1), stride(0), stride(1)};
  }
  throw std::invalid_argument("a tensor is not a matrix of FP8, BF16, F16 or F32");
}

std::optional<MatrixView> view_of(const MaybeTensor& tensor) {
  return tensor ? std::optional(view_of(*tensor)) : std::nullopt;
}

void store(const MaybeTensor& target, const MatrixView& values) {
  if (!target || target->size() == 0) return;
  const Matrix dense = Matrix::copy_of(values);
  if (dense.bytes().size() != target->nbytes()) throw std::logic_error("an output is missized");
  std::memcpy(data_of(target), dense.bytes().data(), target->nbytes());
}

}  // namespace fp8check::python
