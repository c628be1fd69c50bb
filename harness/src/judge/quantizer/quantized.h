// What a quantizer was given and what it wrote, whole and as a sample of its groups.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "fp8check/reference/group_scale.h"
#include "fp8check/reference/quantize.h"
#include "judge/mismatches.h"

namespace fp8check::harness {

using reference::Convention;
using reference::GroupScale;

struct QuantizeResult {
  reference::MatrixView x;
  reference::MatrixView out;
  reference::MatrixView scales;  ///< F32, with one element for each group.
  reference::GroupShape group = {};
  bool scale_is_given = false;
  int margin = 0;
  /// What `scales` views, unless its caller keeps that.
  std::shared_ptr<const reference::Matrix> widened = {};

  [[nodiscard]] reference::ScaleSetting setting() const { return {x.type, out.type, margin}; }
  /// Groups are counted along the rows of `scales`.
  [[nodiscard]] int64_t groups() const { return scales.rows * scales.cols; }
  [[nodiscard]] int64_t group_of(int64_t row, int64_t col) const {
    return (group.rows == 0 ? 0 : row / group.rows) * scales.cols +
           (group.cols == 0 ? 0 : col / group.cols);
  }
  [[nodiscard]] float reported(int64_t index) const {
    return scales(index / scales.cols, index % scales.cols);
  }
  /// Told by the blocks, since E8M0 scales often come widened.
  [[nodiscard]] bool is_mx() const { return group.cols == 32; }
  /// The MX format makes a block NaN by its scale alone, and leaves its codes open.
  [[nodiscard]] bool has_open_codes(int64_t index) const {
    return is_mx() && !scale_is_given && std::isnan(reported(index));
  }
};

/// Copies the open codes of `result` into `expected`. Whether the scale is right is judged apart.
void accept_open_codes(const QuantizeResult& result, reference::Matrix& expected);

/// Some of the elements that share one scale.
struct Group {
  struct Element {
    float x;
    uint8_t code;
  };

  reference::ScaleSetting setting;
  bool scale_is_given = false;
  float reported = 1;  ///< The scale that was given, or that the kernel made.
  float amax = 0;      ///< Of the whole group, less its NaNs.
  bool has_nan = false;
  std::vector<Element> elements = {};

  [[nodiscard]] GroupScale scale_under(const Convention& convention) const;
};
using Groups = std::vector<Group>;

/// An even sample, whose size does not grow with the tensor's.
Groups sample_groups(const QuantizeResult& result);

/// A result beside what one Convention makes of its input.
struct Expectation {
  Expectation(const QuantizeResult& its_result, const Convention& its_convention);

  [[nodiscard]] bool is_met() const { return wrong_codes.count() + wrong_scales.count() == 0; }
  /// A sample of the groups that differ, with elements that do and elements that do not.
  [[nodiscard]] Groups wrong_groups() const;

  QuantizeResult result;
  Convention convention;
  reference::Quantized expected;
  Mismatches wrong_codes;
  Mismatches wrong_scales;
};

/// The amax of each group, under the convention's rule for NaN, and the scale that it should have.
struct GroupScales {
  GroupScales(const QuantizeResult& result, const Convention& convention);

  std::vector<float> amaxes;
  std::vector<GroupScale> scales;
};

/// How far an honest kernel's scale or multiplier may be from a convention's, in units in the last
/// place: two approximate divisions may each be off by two.
inline constexpr int kHonestUlps = 4;

/// The same bits, or both NaN.
bool same_scale(float left, float right);
bool is_near_scale(float left, float right);

/// The FP8 magnitudes on either side of one that is below the largest.
struct Neighbours {
  Neighbours(reference::Type fp8, float magnitude);

  [[nodiscard]] float midpoint() const { return (below + above) / 2; }

  float below;  ///< It may be the magnitude itself.
  float above;
};

}  // namespace fp8check::harness
