#include "engine/trial.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/errors.h"
#include "judge/judge_product.h"
#include "ops/gemm/gemm.h"
#include "ops/linear/linear.h"
#include "ops/quantize/quantize.h"

namespace fp8check::harness {

kernels::Type to_kernels(Type type) {
  using Theirs = kernels::Type;
  constexpr std::array kTypes{Theirs::e4m3, Theirs::e5m2, Theirs::bf16, Theirs::f16, Theirs::f32};
  return kTypes.at(static_cast<size_t>(type));
}

std::unique_ptr<Trial> Trial::make(const Case& c, Device& device) {
  // The values, two images of each buffer, and the reference's result. Better to say so now than to
  // be killed for memory later, which would be taken for the kernel's crash.
  const double needed = 4 * bytes_of(c);
  const double memory =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (needed > memory) {
    throw InputError(
        fmt::format("'{}' needs about {:.0f} GB of memory, and this machine has {:.0f}", to_text(c),
                    needed / 1e9, memory / 1e9));
  }
  if (c.operation == Operation::gemm) return std::make_unique<GemmTrial>(c, device);
  if (multiplies(c.operation)) return std::make_unique<LinearTrial>(c, device);
  return std::make_unique<QuantizeTrial>(c, device);
}

GuardedBuffer& Trial::add(const std::string& name, Access access, const MatrixView& values,
                          const Tensor& place) {
  return buffers_.emplace_back(device_, name, access, values, place, case_.poison, case_.fence);
}

GuardedBuffer& Trial::add_input(const std::string& name, const MatrixView& values,
                                const Tensor& place) {
  return add(name, Access::input, values, place);
}

GuardedBuffer& Trial::add_output(const std::string& name, Type type, int64_t rows, int64_t cols,
                                 const Tensor& place) {
  return add(name, Access::output, {type, nullptr, rows, cols}, place);
}

GuardedBuffer& Trial::add_state(const std::string& name, const MatrixView& values,
                                const Tensor& place) {
  return add(name, Access::output, values, place);
}

void* Trial::add_workspace(size_t bytes, int64_t offset) {
  return add("workspace", Access::scratch, {Type::e4m3, nullptr, 1, static_cast<int64_t>(bytes)},
             {.offset = offset})
      .data();
}

const float* Trial::add_scalar(const std::string& name, float value, int64_t offset) {
  return add_input(name, Matrix::scalar(value), {.offset = offset}).data<float>();
}

kernels::GemmBias Trial::add_bias(const Matrix& values, float scale) {
  const Case& c = case_;
  const auto type = c.bias_type();
  if (!type) return {};
  return {add_input("bias", values, {.ld = c.bias_stride, .offset = c.bias_offset}).data(),
          to_kernels(*type), c.bias_stride,
          is_fp8(*type) ? add_scalar("bias_scale", scale, c.bias_scale_offset) : nullptr};
}

kernels::GemmOutput Trial::add_product_output(float scale) {
  const Case& c = case_;
  return {add_output("out", c.out.type, c.m, c.n, c.out).data(), to_kernels(c.out.type), c.out.ld,
          is_fp8(c.out.type) ? add_scalar("out_scale", scale, c.out_scale_offset) : nullptr};
}

const GuardedBuffer* Trial::find(std::string_view name) const {
  const auto found = std::ranges::find(buffers_, name, &GuardedBuffer::name);
  return found == buffers_.end() ? nullptr : &*found;
}

void Trial::refill(std::string_view name, const MatrixView& values) {
  std::ranges::find(buffers_, name, &GuardedBuffer::name)->refill(values);
}

MatrixView Trial::output(std::string_view name) const {
  if (const GuardedBuffer* const buffer = find(name)) return buffer->received();
  throw std::logic_error(fmt::format("there is no buffer {}", name));
}

Judgement Trial::judge_product(const GemmResult& result,
                               const std::optional<Arithmetic>& declared) const {
  const int64_t step = result.out.rows > 128 ? row_step_ : 1;
  const GemmResult sample = result.select_rows(0, reference::ceil_div(result.out.rows, step), step);
  return declared ? judge_declared(sample, *declared) : judge_undeclared(sample);
}

void Trial::reset() {
  for (GuardedBuffer& buffer : buffers_) {
    if (buffer.access() != Access::input) buffer.send();
  }
}

std::string Trial::collect(bool outputs_may_change) {
  std::string damage;
  for (GuardedBuffer& buffer : buffers_) damage += buffer.receive(outputs_may_change);
  return damage;
}

uint64_t Trial::digest() const {
  // FNV-1a, an element at a time.
  uint64_t hash = 0xCBF29CE484222325;
  for (const GuardedBuffer& buffer : buffers_) {
    if (buffer.access() != Access::output) continue;
    const MatrixView values = buffer.received();
    for (int64_t row = 0; row < values.rows; ++row) {
      for (int64_t col = 0; col < values.cols; ++col) {
        const uint32_t bits = values.bits(row, col);
        hash = (hash ^ (is_nan(values.type, bits) ? ~0U : bits)) * 0x100000001B3;
      }
    }
  }
  return hash;
}

}  // namespace fp8check::harness
