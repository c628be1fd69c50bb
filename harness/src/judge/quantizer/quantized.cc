#include "judge/quantizer/quantized.h"

#include <cmath>
#include <map>

namespace fp8check::harness {
namespace {

constexpr int64_t kSampledGroups = 128;
constexpr int64_t kSampledElements = 1024;
constexpr int64_t kSampledExtremes = 16;
constexpr size_t kWrongGroups = 32;

reference::MatrixView part_of(const reference::MatrixView& whole, const QuantizeResult& result,
                              int64_t index) {
  const int64_t height = result.group.rows == 0 ? whole.rows : result.group.rows;
  const int64_t width = result.group.cols == 0 ? whole.cols : result.group.cols;
  const int64_t row = index / result.scales.cols * height;
  const int64_t col = index % result.scales.cols * width;
  return whole.block(row, col, std::min(height, whole.rows - row),
                     std::min(width, whole.cols - col));
}

Group sample_of_group(const QuantizeResult& result, int64_t index) {
  const reference::MatrixView x = part_of(result.x, result, index);
  const reference::MatrixView out = part_of(result.out, result, index);
  const reference::Format& fp8 = format_of(out.type);
  Group group{result.setting(), result.scale_is_given, result.reported(index)};
  // An odd step does not keep to the same columns.
  const int64_t step = x.rows * x.cols / kSampledElements | 1;
  int64_t until_next = 1;
  // Only these show the rules for NaN and overflow.
  std::map<uint8_t, int64_t> extremes;
  for (int64_t row = 0; row < x.rows; ++row) {
    for (int64_t col = 0; col < x.cols; ++col) {
      const Group::Element element{x(row, col), static_cast<uint8_t>(out.bits(row, col))};
      group.has_nan |= std::isnan(element.x);
      if (std::abs(element.x) > group.amax) group.amax = std::abs(element.x);
      const bool is_due = --until_next == 0;
      const bool is_extreme = (element.code & fp8.nan_code()) >= fp8.max_code;
      if (is_due) until_next = step;
      if (is_due || (is_extreme && ++extremes[element.code] <= kSampledExtremes)) {
        group.elements.push_back(element);
      }
    }
  }
  if (result.has_open_codes(index)) group.elements.clear();
  return group;
}

reference::Quantized expected_of(const QuantizeResult& result, const Convention& convention) {
  if (!result.scale_is_given) {
    return quantize_groups_under(convention, result.x, result.out.type, result.group,
                                 result.margin);
  }
  return {quantize_under(convention, result.x, result.out.type, result.reported(0)),
          reference::Matrix::copy_of(result.scales)};
}

}  // namespace

void accept_open_codes(const QuantizeResult& result, reference::Matrix& expected) {
  if (!result.is_mx()) return;
  for (int64_t row = 0; row < expected.rows(); ++row) {
    for (int64_t col = 0; col < expected.cols(); ++col) {
      if (result.has_open_codes(result.group_of(row, col))) {
        expected.set_bits(row, col, result.out.bits(row, col));
      }
    }
  }
}

GroupScale Group::scale_under(const Convention& convention) const {
  if (scale_is_given) return GroupScale::given(convention, reported);
  return GroupScale::from_amax(convention, has_nan && convention.keeps_nan ? NAN : amax, setting);
}

Groups sample_groups(const QuantizeResult& result) {
  Groups groups;
  const int64_t count = std::min(result.groups(), kSampledGroups);
  for (int64_t i = 0; i < count; ++i) {
    groups.push_back(sample_of_group(result, i * result.groups() / count));
  }
  return groups;
}

Expectation::Expectation(const QuantizeResult& its_result, const Convention& its_convention)
    : result(its_result),
      convention(its_convention),
      expected(expected_of(result, convention)),
      wrong_codes(result.out.type, result.out.rows, result.out.cols),
      wrong_scales(reference::Type::f32, result.scales.rows, result.scales.cols) {
  accept_open_codes(result, expected.values);
  wrong_codes.compare(expected.values, result.out);
  wrong_scales.compare(expected.scales, result.scales);
}

Groups Expectation::wrong_groups() const {
  std::map<int64_t, Group> by_index;
  const auto for_a_spread = [&](const Mismatches& wrong, size_t most, const auto& visit) {
    const size_t count = std::min(wrong.kept().size(), most);
    for (size_t i = 0; i < count; ++i) visit(wrong.kept()[i * wrong.kept().size() / count]);
  };
  const auto group_at = [&](int64_t index) -> Group& {
    if (!by_index.contains(index)) by_index.emplace(index, sample_of_group(result, index));
    return by_index.at(index);
  };
  for_a_spread(wrong_scales, kWrongGroups,
               [&](const Mismatches::Element& e) { group_at(e.row * result.scales.cols + e.col); });
  for_a_spread(wrong_codes, 4 * kWrongGroups, [&](const Mismatches::Element& e) {
    group_at(result.group_of(e.row, e.col))
        .elements.push_back({result.x(e.row, e.col), static_cast<uint8_t>(e.actual)});
  });
  Groups groups;
  for (auto& [index, group] : by_index) groups.push_back(std::move(group));
  return groups;
}

GroupScales::GroupScales(const QuantizeResult& result, const Convention& convention) {
  const reference::Matrix largest = group_amaxes_under(convention, result.x, result.group);
  for (int64_t i = 0; i < result.groups(); ++i) {
    const float amax = amaxes.emplace_back(largest(i / largest.cols(), i % largest.cols()));
    scales.push_back(result.scale_is_given
                         ? GroupScale::given(convention, result.reported(i))
                         : GroupScale::from_amax(convention, amax, result.setting()));
  }
}

bool same_scale(float left, float right) {
  return same_value(reference::Type::f32, std::bit_cast<uint32_t>(left),
                    std::bit_cast<uint32_t>(right));
}

bool is_near_scale(float left, float right) {
  if (!std::isfinite(left) || !std::isfinite(right)) return same_scale(left, right);
  return std::abs(int64_t{std::bit_cast<uint32_t>(left)} - std::bit_cast<uint32_t>(right)) <=
         kHonestUlps;
}

Neighbours::Neighbours(reference::Type fp8, float magnitude) {
  uint32_t code = encode(fp8, magnitude);
  if (decode(fp8, code) > magnitude) --code;
  below = decode(fp8, code);
  above = decode(fp8, code + 1);
}

}  // namespace fp8check::harness
