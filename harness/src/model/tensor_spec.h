// The tensors of a call, as an operation lists them, and where a case puts each in memory.
#pragma once

#include <map>

#include "base/element_type.h"
#include "fp8check/kernels/common.h"
#include "model/case.h"

namespace fp8check::harness {

using kernels::Layout;
using Shape = std::vector<int64_t>;

/// The elements of tensors, by name. The rows of each matrix run through all of a tensor's items.
using Matrices = std::map<std::string, Matrix, std::less<>>;

enum class Access : uint8_t {
  input,
  output,   ///< It starts as poison, unless the operation gives it values.
  scratch,  ///< For the kernel's own use, and never judged.
};

/// What a call owes one element of an output.
enum class Duty : uint8_t { defined, must_stay, unspecified };

/// How a Python function gets an input or, on request, an output to write into.
enum class Offer : uint8_t {
  always,      ///< A function that has no use for it may leave it out.
  optional,    ///< None if the case lacks it. A function that leaves it out refuses the others.
  on_request,  ///< Only if the function names it, and likewise.
  never,
};

/// How E8M0 block scales are ordered for a kernel; see model/packing.h.
enum class Packing : uint8_t { none, packed, swizzled };

/// The scales of one operand.
struct ScaleSpec {
  static constexpr int64_t kAll = 0;

  /// The rows and the columns that one scale covers.
  int64_t rows = kAll;
  int64_t cols = kAll;
  ElementType type = ElementType::f32;
  Layout layout = Layout::row;
  Packing packing = Packing::none;

  /// Only E8M0 blocks can be packed, and others stay as they are.
  [[nodiscard]] ScaleSpec stored_as(ElementType stored_type, Packing wanted) const {
    const bool packs = stored_type == ElementType::e8m0 && cols != kAll;
    return {rows, cols, stored_type, layout, packs ? wanted : Packing::none};
  }
  /// Of the scales. One for a whole matrix is a scalar, unless the operand has several items.
  [[nodiscard]] Shape shape_for(const Shape& operand) const;
  /// The one among a matrix's `scales` that covers this element of it.
  [[nodiscard]] float of_element(const MatrixView& scales, int64_t row, int64_t col) const {
    return value_at(type, scales, rows == kAll ? 0 : row / rows, cols == kAll ? 0 : col / cols);
  }
};

/// Which of the keys NAME.layout, NAME.ld, NAME.stride, NAME.offset and NAME.pad a tensor has. With
/// an `ld` and several items, it has NAME.gap too.
struct Freedom {
  bool layout = false;
  bool ld = false;
  bool stride = false;
  bool offset = false;
  /// Unused elements after each line. Scales have this and no `ld`, which a domain's `*.ld%16`
  /// would then demand of them.
  bool pad = false;
  bool gap = false;  ///< For a tensor that has several items in some cases only.
};
inline constexpr Freedom kFixedPlace{};
inline constexpr Freedom kAnyOffset{.offset = true};
inline constexpr Freedom kAnyStride{.stride = true, .offset = true};
inline constexpr Freedom kAnyLd{.ld = true, .offset = true};
inline constexpr Freedom kAnyLayout{.layout = true, .ld = true, .offset = true};
inline constexpr Freedom kDenseInAnyLayout{.layout = true, .offset = true};
inline constexpr Freedom kPaddedInAnyLayout{.layout = true, .offset = true, .pad = true};

/// A tensor is `items()` matrices, which are its last two dimensions. A vector is one column.
struct TensorSpec {
  std::string name;
  ElementType type = ElementType::f32;
  Shape shape = {};
  Access access = Access::input;
  /// An operation lists every tensor in every case, since its keys come from the list.
  bool is_present = true;
  Freedom freedom = kAnyOffset;
  /// The key that its own follow in a line. Without one, they follow the previous tensor's.
  std::string_view follows = {};
  /// The NAME of its keys, if it shares them with other tensors.
  std::string_view key_prefix = {};
  Offer offer = Offer::always;
  /// If it holds an operand's scales.
  std::optional<ScaleSpec> scales = {};
  /// For an output. `row` runs through all items. Without one, every element is defined.
  std::function<Duty(int64_t row, int64_t col)> duty = {};

  [[nodiscard]] int64_t items() const;
  [[nodiscard]] int64_t rows() const;
  [[nodiscard]] int64_t cols() const { return shape.size() < 2 ? 1 : shape.back(); }
  /// The elements that are contiguous, which a leading dimension must hold.
  [[nodiscard]] int64_t line_length(Layout layout) const {
    return layout == Layout::row ? cols() : rows();
  }
  [[nodiscard]] int64_t lines_in_an_item(Layout layout) const {
    return layout == Layout::row ? rows() : cols();
  }
  /// Such as "a.ld", from "ld".
  [[nodiscard]] std::string key(std::string_view part) const;

  /// The tensor `name`, which holds this one's scales.
  [[nodiscard]] TensorSpec scaled_by(std::string name, const ScaleSpec& spec) const;
};

struct Placement {
  Layout layout = Layout::row;
  int64_t ld = 0;      ///< Elements from one line to the next. Zero means dense.
  int64_t gap = 0;     ///< Unused lines between items.
  int64_t offset = 0;  ///< Elements past a multiple of 256 bytes.
};

/// The keys that place `tensor`.
Keys placement_keys(const TensorSpec& tensor);
Placement placement_of(const TensorSpec& tensor, const Case& c);

/// By the name of each `ld` key of the case, the least that it can be.
std::map<std::string, int64_t> line_lengths(const Case& c);
/// Gives each padded tensor of `changed` the padding that it has in `original`.
void keep_padding(const Case& original, Case& changed);

}  // namespace fp8check::harness
