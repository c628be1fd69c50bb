// What makes a case sound, and how large it is.
#include "model/case.h"

#include <fmt/core.h>

#include <cmath>

namespace fp8check::harness {
namespace {

constexpr double kMaxBytes = 0x1p35;
constexpr double kMaxSpan = 0x1p36;
constexpr double kMaxWork = 0x1p42;

using Objection = std::optional<std::string>;

double real(int64_t count) { return static_cast<double>(count); }
double padded(int64_t size, double tile) {
  return std::max(std::ceil(real(size) / tile), 1.0) * tile;
}

Objection check_lines(std::string_view name, const Tensor& tensor, Type type, int64_t rows,
                      int64_t cols) {
  const int64_t length = line_length(tensor, rows, cols);
  const int64_t lines = line_length(tensor, cols, rows);
  if (tensor.ld != 0 && tensor.ld < length) {
    return fmt::format("{}.ld={} is less than the {} elements of a line", name, tensor.ld, length);
  }
  if (real(lines) * real(tensor.ld) * reference::bytes_of(type) > kMaxSpan) {
    return fmt::format("{} spans more than the limit of 2^36 bytes", name);
  }
  return std::nullopt;
}

Objection check_gemm(const Case& c) {
  if (c.scaling == Scaling::block && c.accumulation == Accumulation::fast) {
    return "scaling=block needs accumulation=promoted";
  }
  if (real(c.n) * real(c.bias_stride) * 4 > kMaxSpan) return "bias spans more than 2^36 bytes";
  if (auto objection = check_lines("a", c.a, c.a.type, c.m, c.k)) return objection;
  if (auto objection = check_lines("b", c.b, c.b.type, c.n, c.k)) return objection;
  return check_lines("out", c.out, c.out.type, c.m, c.n);
}

Objection check_linear(const Case& c) {
  const bool fused = c.operation == Operation::fused_gemm;
  if (real(c.n) * real(c.bias_stride) * 4 > kMaxSpan) return "bias spans more than 2^36 bytes";
  if (auto objection = check_lines(fused ? "a" : "x", c.a, Type::bf16, c.m, c.k)) return objection;
  if (auto objection = check_lines(fused ? "b" : "w", c.b, Type::bf16, c.n, c.k)) return objection;
  if (c.operation != Operation::linear_backward) {
    return check_lines("out", c.out, c.out.type, c.m, c.n);
  }
  if (is_fp8(c.out.type)) return "grad.type must be bf16, f16 or f32";
  if (auto objection = check_lines("g", c.g, Type::bf16, c.m, c.n)) return objection;
  if (auto objection = check_lines("grad_x", c.grad_x, c.out.type, c.m, c.k)) return objection;
  return check_lines("grad_w", c.grad_w, c.out.type, c.n, c.k);
}

Objection check_quantize(const Case& c) {
  if (is_fp8(c.x.type)) return "x.type must be bf16, f16 or f32";
  if (auto objection = check_lines("x", c.x, c.x.type, c.rows, c.cols)) return objection;
  if (c.operation == Operation::amax) {
    return c.amax == AmaxSlot::none ? Objection("amax=none leaves nothing to do") : std::nullopt;
  }
  if (!is_fp8(c.out.type)) return "out.type must be e4m3 or e5m2";
  if (c.source == ScaleSource::delayed && c.scaling != Scaling::tensor) {
    return "scale=delayed needs scaling=tensor";
  }
  if (auto objection = check_lines("out", c.out, c.out.type, c.rows, c.cols)) return objection;
  return check_lines("transposed", c.transposed, c.out.type, c.cols, c.rows);
}

}  // namespace

Case Case::defaults(Operation operation) {
  Case c;
  c.operation = operation;
  if (!multiplies(operation)) c.out.type = Type::e4m3;
  return c;
}

std::string_view name_of(Operation operation) {
  constexpr std::array<std::string_view, kOperations.size()> kNames{
      "gemm", "quantize", "amax", "fused_gemm", "linear_forward", "linear_backward"};
  return kNames.at(static_cast<size_t>(operation));
}

double work_of(const Case& c) {
  const auto product = [](int64_t m, int64_t n, int64_t k) {
    return padded(m, 64) * padded(n, 64) * padded(k, 128);
  };
  if (c.operation == Operation::linear_backward) {
    return product(c.m, c.k, c.n) + product(c.n, c.k, c.m);
  }
  if (multiplies(c.operation)) return product(c.m, c.n, c.k);
  // An element costs about as much to make, move and check as this many multiplications.
  constexpr double kPerElement = 128;
  return padded(c.rows, 1) * padded(c.cols, 32) * kPerElement;
}

double bytes_of(const Case& c) {
  if (!multiplies(c.operation)) {
    return real(c.rows) * (real(c.cols) * (reference::bytes_of(c.x.type) + 1) + sizeof(float));
  }
  const int out = reference::bytes_of(c.out.type);
  // BF16 operands have FP8 copies, and in a backward pass gradients too.
  const bool backward = c.operation == Operation::linear_backward;
  const int operand = c.operation == Operation::gemm ? 1 : backward ? 4 + out : 3;
  return (real(c.m) + real(c.n)) * (real(c.k) * operand + sizeof(float)) +
         real(c.m) * real(c.n) * (backward ? 4 + out : out);
}

std::optional<std::string> objection_to(const Case& c) {
  if (bytes_of(c) > kMaxBytes) return "its tensors pass the limit of 2^35 bytes";
  if (work_of(c) > kMaxWork) return "it passes the limit of 2^42 multiplications";
  if (!multiplies(c.operation)) return check_quantize(c);
  return c.operation == Operation::gemm ? check_gemm(c) : check_linear(c);
}

}  // namespace fp8check::harness
