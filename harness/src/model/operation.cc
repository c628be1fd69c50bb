#include "model/operation.h"

#include <fmt/core.h>

#include <algorithm>

namespace fp8check::harness {
namespace {

constexpr double kMaxBytes = 0x1p35;
constexpr double kMaxSpan = 0x1p36;
constexpr double kMaxWork = 0x1p42;

double real(int64_t count) { return static_cast<double>(count); }

double bytes_in(const std::vector<TensorSpec>& tensors) {
  double total = 0;
  for (const TensorSpec& tensor : tensors) {
    double bytes = tensor.is_present ? bytes_of(carrier_of(tensor.type)) : 0;
    for (const int64_t size : tensor.shape) bytes *= real(size);
    total += bytes;
  }
  return total;
}

Objection objection_to(const TensorSpec& tensor, const Placement& place) {
  const int64_t length = tensor.line_length(place.layout);
  if (place.ld != 0 && place.ld < length) {
    return fmt::format("{}={} is less than the {} elements of a line", tensor.key("ld"), place.ld,
                       length);
  }
  const double lines =
      real(tensor.items()) * real(tensor.lines_in_an_item(place.layout) + place.gap);
  const double pitch = real(std::max(place.ld, length)) * bytes_of(carrier_of(tensor.type));
  if (!tensor.is_present || lines * pitch <= kMaxSpan) return std::nullopt;
  return fmt::format("{} spans more than the limit of 2^36 bytes", tensor.name);
}

}  // namespace

Operation with_derived_keys(Operation operation) {
  const std::vector<TensorSpec> tensors = operation.tensors(Case(operation));
  Keys& keys = operation.keys;
  const auto index_of = [&](std::string_view name) {
    return std::ranges::find(keys, name, &Key::name) - keys.begin();
  };
  auto next = std::ssize(keys);
  for (const TensorSpec& tensor : tensors) {
    if (!tensor.follows.empty()) next = std::min(index_of(tensor.follows) + 1, std::ssize(keys));
    for (const KeyPtr& key : placement_keys(tensor)) {
      if (index_of(key->name) == std::ssize(keys)) keys.insert(keys.begin() + next++, key);
    }
  }
  const bool has_scales =
      std::ranges::any_of(tensors, [](const TensorSpec& t) { return t.scales.has_value(); });
  std::ranges::copy(common_keys(has_scales), back_inserter(keys));
  return operation;
}

double bytes_of(const Case& c) { return bytes_in(c.operation().tensors(c)); }

Objection objection_to(const Case& c) {
  const std::vector<TensorSpec> tensors = c.operation().tensors(c);
  if (bytes_in(tensors) > kMaxBytes) return "its tensors pass the limit of 2^35 bytes";
  if (work_of(c) > kMaxWork) return "it passes the limit of 2^42 multiplications";
  for (const TensorSpec& tensor : tensors) {
    if (Objection objection = objection_to(tensor, placement_of(tensor, c))) return objection;
  }
  return c.operation().objection(c);
}

double in_whole_tiles(int64_t size, int64_t tile) {
  return real(std::max<int64_t>(reference::ceil_div(size, tile), 1) * tile);
}

}  // namespace fp8check::harness
