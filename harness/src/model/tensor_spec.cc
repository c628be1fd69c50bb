#include "model/tensor_spec.h"

#include <numeric>

#include "model/operation.h"

namespace fp8check::harness {
namespace {

constexpr int64_t kMaxOffset = 4096;
constexpr int64_t kMaxGap = 4096;

bool has_gap(const TensorSpec& tensor) {
  return tensor.freedom.gap || (tensor.freedom.ld && tensor.shape.size() > 2);
}

}  // namespace

Shape ScaleSpec::shape_for(const Shape& operand) const {
  if (rows == kAll && cols == kAll && operand.size() <= 2) return {};
  Shape shape = operand;
  const auto cover = [](int64_t& size, int64_t covered) {
    size = covered == kAll ? 1 : reference::ceil_div(size, covered);
  };
  cover(shape.at(shape.size() - 2), rows);
  cover(shape.back(), cols);
  return shape;
}

int64_t TensorSpec::items() const {
  if (shape.size() <= 2) return 1;
  return std::reduce(shape.begin(), shape.end() - 2, int64_t{1}, std::multiplies<>());
}

int64_t TensorSpec::rows() const {
  return shape.empty() ? 1 : shape.size() == 1 ? shape[0] : shape[shape.size() - 2];
}

std::string TensorSpec::key(std::string_view part) const {
  return std::string(key_prefix.empty() ? name : key_prefix).append(".").append(part);
}

TensorSpec TensorSpec::scaled_by(std::string scales_name, const ScaleSpec& spec) const {
  return {.name = std::move(scales_name),
          .type = spec.type,
          .shape = spec.shape_for(shape),
          .is_present = is_present,
          .scales = spec};
}

Keys placement_keys(const TensorSpec& tensor) {
  using Role = Key::Role;
  Keys keys;
  const auto add_number = [&](std::string_view part, Role role, int64_t min, int64_t max) {
    keys.push_back(
        number_key(KeyName<int64_t>{tensor.key(part)}, min, max).in_role(role).by_default(min));
  };
  if (tensor.freedom.layout) {
    keys.push_back(
        choice_key(KeyName<Layout>{tensor.key("layout")}, {"row", "col"}).in_role(Role::layout));
  }
  if (tensor.freedom.ld) add_number("ld", Role::ld, 0, kMaxSize);
  if (tensor.freedom.stride) add_number("stride", Role::stride, 1, kMaxSize);
  if (has_gap(tensor)) add_number("gap", Role::gap, 0, kMaxGap);
  if (tensor.freedom.pad) add_number("pad", Role::gap, 0, kMaxGap);
  if (tensor.freedom.offset) add_number("offset", Role::offset, 0, kMaxOffset);
  return keys;
}

Placement placement_of(const TensorSpec& tensor, const Case& c) {
  const Freedom& free = tensor.freedom;
  const auto number = [&](bool has_key, std::string_view part) {
    return has_key ? c.number(tensor.key(part)) : 0;
  };
  const Layout usual = tensor.scales ? tensor.scales->layout : Layout::row;
  const Layout layout = free.layout ? static_cast<Layout>(number(true, "layout")) : usual;
  // A single column of scales has no lines to pad.
  const bool has_lines = !tensor.scales || tensor.scales->cols != ScaleSpec::kAll;
  const int64_t pad = number(free.pad && has_lines, "pad");
  const int64_t ld = number(free.ld || free.stride, free.ld ? "ld" : "stride");
  return {layout, pad > 0 ? tensor.line_length(layout) + pad : ld, number(has_gap(tensor), "gap"),
          number(free.offset, "offset")};
}

std::map<std::string, int64_t> line_lengths(const Case& c) {
  std::map<std::string, int64_t> lengths;
  for (const TensorSpec& tensor : c.operation().tensors(c)) {
    if (!tensor.freedom.ld) continue;
    lengths[tensor.key("ld")] = tensor.line_length(placement_of(tensor, c).layout);
  }
  return lengths;
}

void keep_padding(const Case& original, Case& changed) {
  const std::map<std::string, int64_t> before = line_lengths(original);
  for (const auto& [key, length] : line_lengths(changed)) {
    const int64_t ld = changed.number(key);
    if (ld != 0) changed.set_number(key, ld - before.at(key) + length);
  }
}

}  // namespace fp8check::harness
