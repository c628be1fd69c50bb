// Tensors as they cross from Python, by DLPack.
//
// Not every PyTorch or NumPy exports the narrow formats, so those travel as integers: E4M3 as
// uint8, E5M2 as int8, and BF16 as int16.
#pragma once

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

#include "bindings.h"
#include "fp8check/reference/matrix.h"

namespace fp8check::python {

/// Of up to two dimensions. A vector is a column, and a scalar is [1,1].
using Tensor = nb::ndarray<nb::ro>;
using MaybeTensor = std::optional<Tensor>;

reference::MatrixView view_of(const Tensor& tensor);
std::optional<reference::MatrixView> view_of(const MaybeTensor& tensor);
nb::dlpack::dtype dtype_of(reference::Type type);

inline bool on_gpu(const Tensor& tensor) { return tensor.device_type() != nb::device::cpu::value; }

/// Null if there is no tensor.
template <class T = void>
T* data_of(const MaybeTensor& tensor) {
  return tensor ? static_cast<T*>(const_cast<void*>(tensor->data())) : nullptr;
}

/// Fills a dense tensor on the host, if there is one.
void store(const MaybeTensor& target, const reference::MatrixView& values);

}  // namespace fp8check::python
