#include "engine/trial.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/errors.h"
#include "engine/watch.h"
#include "model/packing.h"

namespace fp8check::harness {
namespace {

/// Better to say so now than to be killed for memory later, which would be taken for the kernel's
/// crash.
Matrices inputs_if_they_fit(const Case& c) {
  // The values, two images of each buffer, and the reference's result.
  const double needed = 4 * bytes_of(c);
  const double memory =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (needed <= memory) return c.operation().inputs(c);
  throw InputError(fmt::format("'{}' needs about {:.0f} GB of memory, and this machine has {:.0f}",
                               to_text(c), needed / 1e9, memory / 1e9));
}

}  // namespace

Trial::Trial(const Case& c, Device& device) : Trial(c, device, inputs_if_they_fit(c)) {}

Trial::Trial(Case c, Device& device, Matrices inputs)
    : case_(std::move(c)), device_(device), inputs_(std::move(inputs)) {
  for (const TensorSpec& tensor : case_.operation().tensors(case_)) {
    if (!tensor.is_present) continue;
    const bool has_values = tensor.access == Access::input || inputs_.contains(tensor.name);
    const Matrix* values = has_values ? &inputs_.at(tensor.name) : nullptr;
    Matrix packed;
    if (is_packed(tensor) && has_values) values = &(packed = pack(tensor, *values));
    if (is_packed(tensor) && tensor.access == Access::output) packed_outputs_.push_back(tensor);
    const auto [spec, place] = as_given_to_a_kernel(tensor, case_);
    arguments_.push_back(add(spec, place, values));
  }
}

GuardedBuffer& Trial::buffer_of(std::string_view name) {
  return *std::ranges::find_if(
      buffers_, [&](const GuardedBuffer& buffer) { return buffer.spec().name == name; });
}

Argument Trial::add(const TensorSpec& tensor, const Placement& place, const Matrix* values) {
  return buffers_.emplace_back(device_, tensor, place, values, case_[kPoison], case_[kGuardPage])
      .argument();
}

Call Trial::call(const Case& c) {
  return {c,
          device_.info(),
          device_.stream(),
          arguments_,
          inputs_,
          std::bind_front(&Trial::add, this),
          [this](std::function<std::string()> damage) {
            further_guards_.push_back(std::move(damage));
          }};
}

Prepared Trial::prepare(const Subject& subject) {
  const Watch watch;
  return subject.prepare(call(subject.adopt(case_)));
}

std::vector<const GuardedBuffer*> Trial::activations() const {
  std::vector found{&first_input()};
  for (const GuardedBuffer& buffer : buffers_) {
    const TensorSpec& tensor = buffer.spec();
    if (tensor.name == "scale_" + first_input().spec().name && tensor.access == Access::input &&
        tensor.scales && tensor.scales->rows != ScaleSpec::kAll) {
      found.push_back(&buffer);
    }
  }
  return found;
}

void Trial::refill(std::string_view name, const MatrixView& values) {
  buffer_of(name).refill(values);
}

void Trial::reset() {
  for (GuardedBuffer& buffer : buffers_) {
    if (buffer.spec().access != Access::input) buffer.send();
  }
}

std::string Trial::collect(bool outputs_may_change) {
  std::string damage;
  for (GuardedBuffer& buffer : buffers_) damage += buffer.receive(outputs_may_change);
  for (const auto& damage_to_guards : further_guards_) damage += damage_to_guards();
  for (const TensorSpec& tensor : packed_outputs_) {
    Unpacked found = unpack(tensor, buffer_of(tensor.name).received());
    if (outputs_may_change) damage += found.complaint;
    unpacked_[tensor.name] = std::move(found.plain);
  }
  return damage;
}

CallResult Trial::result() const {
  CallResult result{case_, inputs_, {}};
  for (const GuardedBuffer& buffer : buffers_) {
    if (buffer.spec().access == Access::output)
      result.outputs[buffer.spec().name] = buffer.received();
  }
  for (const auto& [name, plain] : unpacked_) result.outputs[name] = plain;
  return result;
}

uint64_t Trial::digest() const {
  // FNV-1a, an element at a time.
  uint64_t hash = 0xCBF29CE484222325;
  for (const GuardedBuffer& buffer : buffers_) {
    const TensorSpec& tensor = buffer.spec();
    if (tensor.access != Access::output) continue;
    const MatrixView values = buffer.received();
    const bool has_nans = format_in(tensor.type).has_value();
    for (int64_t row = 0; row < values.rows; ++row) {
      for (int64_t col = 0; col < values.cols; ++col) {
        if (tensor.duty && tensor.duty(row, col) != Duty::defined) continue;
        const uint32_t bits = values.bits(row, col);
        hash = (hash ^ (has_nans && is_nan(values.type, bits) ? ~0U : bits)) * 0x100000001B3;
      }
    }
  }
  return hash;
}

}  // namespace fp8check::harness
