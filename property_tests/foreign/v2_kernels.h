// Kernels in plain CPU code behind version 2 of the plug-in interface.
#pragma once

#include <algorithm>
#include <numeric>
#include <string_view>

#include "fp8check/plugin.h"
#include "fp8check/reference/matrix.h"

namespace v2_kernels {

using namespace fp8check::reference;

/// The last two dimensions of one item. A tensor of lower rank is the same for every item.
inline MatrixView matrix(const fp8check_call* call, const char* name, int64_t item = 0) {
  const fp8check_argument& t = *fp8check_find_tensor(call, name);
  const auto type = static_cast<Type>(t.type);
  if (t.rank == 0) return {type, t.data, 1, 1};
  const int row = t.rank - 2;
  const int64_t skipped = row > 0 ? item * t.strides[0] * bytes_of(type) : 0;
  return {type,           static_cast<std::byte*>(t.data) + skipped,
          t.shape[row],   t.shape[row + 1],
          t.strides[row], t.strides[row + 1]};
}

inline int64_t number(const fp8check_call* call, const char* name) {
  return fp8check_find_attribute(call, name)->number;
}

inline bool is(const fp8check_call* call, const char* name, std::string_view choice) {
  return fp8check_find_attribute(call, name)->text == choice;
}

inline std::vector<float> decoded(const MatrixView& view) {
  std::vector<float> values(view.rows * view.cols);
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = view(i / view.cols, i % view.cols);
  return values;
}

/// Sums the first `depth` products in F32, with the scales of item `scaled_as`.
inline void multiply(const fp8check_call* call, int64_t depth, int64_t item = 0,
                     int64_t scaled_as = 0) {
  const std::vector<float> a = decoded(matrix(call, "a", item));
  const std::vector<float> b = decoded(matrix(call, "b", item));
  const int64_t k = number(call, "k");
  const MatrixView out = matrix(call, "out", item);
  const MatrixView scale_a = matrix(call, "scale_a", scaled_as);
  const MatrixView scale_b = matrix(call, "scale_b", scaled_as);
  const bool by_row = fp8check_find_tensor(call, "scale_a")->scale_rows == 1;
  for (int64_t i = 0; i < out.rows; ++i) {
    for (int64_t j = 0; j < out.cols; ++j) {
      const float* const row = a.data() + i * k;
      const float sum = std::inner_product(row, row + depth, b.data() + j * k, 0.0F);
      const uint32_t bits =
          encode(out.type, sum * scale_a(by_row ? i : 0, 0) * scale_b(by_row ? j : 0, 0));
      std::memcpy(const_cast<std::byte*>(out.address(i, j)), &bits, bytes_of(out.type));
    }
  }
}

inline const char* picky_gemm(const fp8check_call* call) {
  if (is(call, "scaling", "block")) return "no block scales";
  if (fp8check_find_tensor(call, "bias") != nullptr) return "no bias";
  if (number(call, "k") % 16 != 0 || !is(call, "a.type", "e4m3")) return "E4M3 in sixteens";
  multiply(call, number(call, "k"));
  return nullptr;
}

/// Only its last configuration has a tail to drop.
inline const char* tuned_gemm(const fp8check_call* call) {
  multiply(call, number(call, "k") / number(call, "unroll") * number(call, "unroll"));
  return nullptr;
}

inline size_t a_byte_a_row(const fp8check_call* call) { return number(call, "m"); }

template <int kExcess>
const char* gemm_with_workspace(const fp8check_call* call) {
  if (const fp8check_argument* const workspace = fp8check_find_tensor(call, "workspace")) {
    std::fill_n(static_cast<char*>(workspace->data), a_byte_a_row(call) + kExcess, 1);
  }
  multiply(call, number(call, "k"));
  return nullptr;
}

inline constexpr const char* kSmall = "scaling=tensor,row bias=none m<=40 n<=40 unchecked";

inline constexpr fp8check_kernel kPicky{
    .name = "picky", .on_host = 1, .operation = "gemm", .run = picky_gemm};
inline constexpr fp8check_kernel kTuned{.name = "tuned",
                                        .domain = kSmall,
                                        .on_host = 1,
                                        .operation = "gemm",
                                        .run = tuned_gemm,
                                        .keys = "unroll=1,8"};
template <int kExcess>
inline constexpr fp8check_kernel kWithWorkspace{.domain = kSmall,
                                                .on_host = 1,
                                                .operation = "gemm",
                                                .run = gemm_with_workspace<kExcess>,
                                                .workspace_bytes = a_byte_a_row};

}  // namespace v2_kernels
