// Kernels in plain CPU code behind version 1 of the plug-in interface, some of them faulty. They
// are also built with the header of release 0.1.
#pragma once

#include <algorithm>
#include <cmath>
#include <csignal>

#include "fp8check/plugin.h"
#include "fp8check/reference/matrix.h"

namespace host_kernels {

using namespace fp8check::reference;

inline MatrixView view(const fp8check_tensor& t) {
  return {static_cast<Type>(t.type), t.data, t.rows, t.cols, t.row_stride, t.col_stride};
}

inline void put(const fp8check_tensor& t, int64_t row, int64_t col, uint32_t bits) {
  std::memcpy(const_cast<std::byte*>(view(t).address(row, col)), &bits, bytes_of(view(t).type));
}

/// Sums in F32, over as much of K as is whole tiles.
template <int kTile>
const char* gemm(const fp8check_gemm* g) {
  if (g->scaling == FP8CHECK_BLOCK) return "no block scales";
  for (int64_t i = 0; i < g->m; ++i) {
    for (int64_t j = 0; j < g->n; ++j) {
      float sum = 0;
      for (int64_t k = 0; k < g->k / kTile * kTile; ++k) sum += view(g->a)(i, k) * view(g->b)(j, k);
      const bool by_row = g->scaling == FP8CHECK_ROW;
      sum = sum * view(g->scale_a)(by_row ? i : 0, 0) * view(g->scale_b)(by_row ? j : 0, 0);
      if (g->bias.data != nullptr) sum += view(g->bias)(j, 0);
      put(g->out, i, j, encode(view(g->out).type, sum));
    }
  }
  return nullptr;
}

inline const char* quantize(const fp8check_quantize* q) {
  if (q->scale_is_given == 0) return "it makes no scales";
  for (int64_t i = 0; i < q->x.rows; ++i) {
    for (int64_t j = 0; j < q->x.cols; ++j) {
      put(q->out, i, j, encode(view(q->out).type, view(q->x)(i, j) / view(q->scale)(0, 0)));
    }
  }
  return nullptr;
}

inline const char* crashing_quantize(const fp8check_quantize* q) {
  if (q->x.cols > 100) std::raise(SIGSEGV);
  return quantize(q);
}

inline const char* crashing_amax(const fp8check_amax* a) {
  if (a->x.cols > 100) std::raise(SIGSEGV);
  float largest = 0;
  for (int64_t i = 0; i < a->x.rows * a->x.cols; ++i) {
    const float magnitude = std::abs(view(a->x)(i / a->x.cols, i % a->x.cols));
    if (magnitude > largest) largest = magnitude;
  }
  put(a->amax, 0, 0, encode(Type::f32, largest));
  return nullptr;
}

inline constexpr fp8check_kernel kGemm{.name = "plain",
                                       .domain = "scaling=tensor,row m<=40 n<=40 unchecked",
                                       .gemm = gemm<1>,
                                       .on_host = 1};
inline constexpr fp8check_kernel kBrokenGemm{.name = "no_tail",
                                             .domain = "scaling=tensor m<=40 n<=40 k>=9 unchecked",
                                             .gemm = gemm<8>,
                                             .on_host = 1};

}  // namespace host_kernels
