// RapidCheck generators of cases. Whoever includes this header links RapidCheck too.
//
//   RC_GTEST_PROP(MyGemm, IsExact, ()) {
//     const auto c = *fp8check::gen::gemms();
//     classify(c);
//     RC_ASSERT(fp8check::check(kernel, {.replay = c.line()}).wrong == 0);
//   }
#pragma once

#include <rapidcheck.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "fp8check/plugin.h"

namespace fp8check::gen {

/// One side of a shape runs from 0 to `max`, and favours the multiples of `tile` and the sizes on
/// either side of them.
struct Extent {
  int64_t max;
  int64_t tile;
};

/// The defaults keep a case below 1e7 multiplications, which the emulator can bear.
struct GemmSpace {
  Extent m = {136, 64};
  Extent n = {136, 64};
  Extent k = {520, 128};
  bool fp8_out = false;  ///< FP8 outputs as well, which few kernels offer.
};

/// Of the input of quantize or amax.
struct MatrixSpace {
  Extent rows = {136, 64};
  Extent cols = {520, 128};
};

/// How a matrix lies in memory. It fits any shape, so a case stays sound if its sizes are changed.
struct Storage {
  int type = FP8CHECK_E4M3;
  bool column_major = false;  ///< Only for the operands of a GEMM.
  int64_t padding = 0;        ///< Elements between the end of a line and the start of the next.
  int64_t offset = 0;         ///< Elements past a multiple of 256 bytes.

  [[nodiscard]] int64_t ld(int64_t rows, int64_t cols) const {
    return (column_major ? rows : cols) + padding;
  }
};

struct Gemm {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Storage a = {};  ///< [M,K]
  Storage b = {};  ///< [N,K]
  Storage out = {FP8CHECK_BF16};
  int scaling = FP8CHECK_TENSOR;
  std::optional<int> bias = {};  ///< Its type.
  int64_t seed = 0;

  [[nodiscard]] std::string line() const;
};

struct Quantize {
  /// One scale that is given, or else the elements that share a scale made from their amax.
  enum class Scales : uint8_t { given, tensor, row, block_1x128, block_128x128 };

  int64_t rows = 0;
  int64_t cols = 0;
  Storage x = {FP8CHECK_BF16};
  Storage out = {};
  Scales scales = Scales::given;
  bool reports_amax = false;  ///< Never generated: set it for a kernel that does.
  int64_t seed = 0;

  [[nodiscard]] std::string line() const;
};

struct Amax {
  int64_t rows = 0;
  int64_t cols = 0;
  Storage x = {FP8CHECK_BF16};
  int64_t seed = 0;

  [[nodiscard]] std::string line() const;
};

namespace detail {

// Case lines.

inline std::string type_name(int type) {
  return std::array{"e4m3", "e5m2", "bf16", "f16", "f32"}.at(type);
}

inline std::string scaling_name(int scaling) {
  return std::array{"tensor", "row", "block"}.at(scaling);
}

inline std::string term(const std::string& key, int64_t value) {
  return " " + key + "=" + std::to_string(value);
}

inline std::string term_unless_zero(const std::string& key, int64_t value) {
  return value == 0 ? "" : term(key, value);
}

inline std::string terms(const std::string& name, const Storage& storage, int default_type,
                         int64_t rows, int64_t cols) {
  std::string text;
  if (storage.type != default_type) text += " " + name + ".type=" + type_name(storage.type);
  if (storage.column_major) text += " " + name + ".layout=col";
  if (storage.padding != 0) text += term(name + ".ld", storage.ld(rows, cols));
  return text + term_unless_zero(name + ".offset", storage.offset);
}

// Generators. Each shrinks toward the value that a case line leaves out.

/// This many elements of any type are a whole number of 16-byte vectors, as fast paths require.
inline constexpr int64_t kVector = 16;

/// Any of `choices` at any size, shrinking toward the first.
template <class T>
rc::Gen<T> choice(std::vector<T> choices) {
  return rc::gen::resize(rc::kNominalSize, rc::gen::sizedElementOf(std::move(choices)));
}

/// `unit` times a count that grows with the size, up to `max` if that leaves any.
inline rc::Gen<int64_t> multiples(int64_t unit, int64_t max) {
  return rc::gen::map(rc::gen::inRange<int64_t>(1, std::max<int64_t>(max / unit, 1) + 1),
                      [unit](int64_t count) { return count * unit; });
}

/// A choice among generators shrinks only within the chosen one, so this shrinks the number itself.
/// Dropping whole tiles or vectors keeps a tail, which halving would lose.
inline rc::Gen<int64_t> shrinking(rc::Gen<int64_t> numbers, int64_t tile) {
  return rc::gen::shrink(rc::gen::noShrink(std::move(numbers)), [tile](int64_t number) {
    const auto same_tail = rc::seq::just(number % tile, number - tile, number - kVector);
    return rc::seq::concat(
        rc::seq::filter(same_tail, [number](int64_t less) { return 0 <= less && less < number; }),
        rc::shrink::towards<int64_t>(number, 0));
  });
}

inline rc::Gen<int64_t> sides(Extent extent) {
  if (extent.max < 0 || extent.tile < 1) {
    throw std::invalid_argument("an Extent needs max >= 0 and tile >= 1");
  }
  const auto mixed = rc::gen::withSize([extent](int size) {
    const auto beside_a_tile =
        rc::gen::apply([](int64_t edge, int64_t beside) { return edge + beside; },
                       multiples(extent.tile, extent.max), choice<int64_t>({0, -1, 1}));
    // A whole tile is large, so it comes in as the size grows.
    const auto grown = static_cast<size_t>(std::min(size, 40));
    return rc::gen::weightedOneOf<int64_t>({{2, rc::gen::just<int64_t>(0)},
                                            {40, multiples(1, extent.max)},
                                            {grown / 2, multiples(kVector, extent.max)},
                                            {grown, beside_a_tile}});
  });
  return shrinking(
      rc::gen::map(mixed, [extent](int64_t side) { return std::min(side, extent.max); }),
      extent.tile);
}

/// A padding or an offset: none, one that breaks the alignment of vectors, or one that keeps it.
inline rc::Gen<int64_t> gaps() {
  return shrinking(rc::gen::weightedOneOf<int64_t>({{3, rc::gen::just<int64_t>(0)},
                                                    {2, multiples(1, kVector - 1)},
                                                    {1, multiples(kVector, 4 * kVector)}}),
                   kVector);
}

inline rc::Gen<Storage> storages(std::vector<int> types, bool either_layout = false) {
  return rc::gen::construct<Storage>(
      choice(std::move(types)), either_layout ? rc::gen::arbitrary<bool>() : rc::gen::just(false),
      gaps(), gaps());
}

inline std::vector<int> fp8_types() { return {FP8CHECK_E4M3, FP8CHECK_E5M2}; }
inline std::vector<int> wide_types() { return {FP8CHECK_BF16, FP8CHECK_F16, FP8CHECK_F32}; }

inline rc::Gen<int64_t> seeds() { return rc::gen::inRange<int64_t>(0, 1'000'000); }

// Classes.

/// RapidCheck would print a plain string in quotes.
struct Label {
  std::string text;

  friend std::ostream& operator<<(std::ostream& out, const Label& label) {
    return out << label.text;
  }
};

inline const char* class_of(int64_t side, int64_t tile) {
  if (side == 0) return "empty";
  if (side % tile == 0) return "whole tiles";
  if (side % tile == tile - 1) return "one short of a tile";
  if (side < tile) return "within a tile";
  return side % tile == 1 ? "one past a tile" : "tiles and a tail";
}

inline void classify_side(const std::string& name, int64_t side, const Extent& extent) {
  RC_TAG(Label{name + ": " + class_of(side, extent.tile)});
}

inline void classify_storage(std::initializer_list<Storage> all) {
  const auto any = [&](auto holds) { return std::any_of(all.begin(), all.end(), holds); };
  RC_CLASSIFY(any([](const Storage& each) { return each.column_major; }), Label{"column-major"});
  RC_CLASSIFY(any([](const Storage& each) { return each.padding != 0; }), Label{"padded"});
  RC_CLASSIFY(any([](const Storage& each) {
                const int bytes = std::array{1, 1, 2, 2, 4}.at(each.type);
                return each.offset * bytes % 16 != 0;
              }),
              Label{"misaligned"});
}

}  // namespace detail

inline std::string Gemm::line() const {
  using namespace detail;
  return "gemm" + term("m", m) + term("n", n) + term("k", k) + terms("a", a, FP8CHECK_E4M3, m, k) +
         terms("b", b, FP8CHECK_E4M3, n, k) + terms("out", out, FP8CHECK_BF16, m, n) +
         (scaling == FP8CHECK_TENSOR ? "" : " scaling=" + scaling_name(scaling)) +
         (bias ? " bias=" + type_name(*bias) : "") + term_unless_zero("seed", seed);
}

inline std::string Quantize::line() const {
  using namespace detail;
  constexpr std::array kScales{"", " scale=current", " scaling=row", " scaling=block",
                               " scaling=block block=128x128"};
  return "quantize" + term("rows", rows) + term("cols", cols) +
         terms("x", x, FP8CHECK_BF16, rows, cols) + terms("out", out, FP8CHECK_E4M3, rows, cols) +
         kScales.at(static_cast<size_t>(scales)) + (reports_amax ? "" : " amax=none") +
         term_unless_zero("seed", seed);
}

inline std::string Amax::line() const {
  using namespace detail;
  return "amax" + term("rows", rows) + term("cols", cols) +
         terms("x", x, FP8CHECK_BF16, rows, cols) + term_unless_zero("seed", seed);
}

inline void showValue(const Gemm& c, std::ostream& out) { out << c.line(); }
inline void showValue(const Quantize& c, std::ostream& out) { out << c.line(); }
inline void showValue(const Amax& c, std::ostream& out) { out << c.line(); }

// The generators throw std::invalid_argument for an Extent that makes no sense.

inline rc::Gen<Gemm> gemms(const GemmSpace& space = {}) {
  using namespace detail;
  std::vector<int> out_types = wide_types();
  if (space.fp8_out) out_types.insert(out_types.end(), {FP8CHECK_E4M3, FP8CHECK_E5M2});
  return rc::gen::construct<Gemm>(
      sides(space.m), sides(space.n), sides(space.k), storages(fp8_types(), true),
      storages(fp8_types(), true), storages(out_types),
      choice<int>({FP8CHECK_TENSOR, FP8CHECK_ROW, FP8CHECK_BLOCK}),
      choice<std::optional<int>>({std::nullopt, FP8CHECK_BF16, FP8CHECK_F16, FP8CHECK_F32}),
      seeds());
}

inline rc::Gen<Quantize> quantizes(const MatrixSpace& space = {}) {
  using namespace detail;
  using Scales = Quantize::Scales;
  return rc::gen::construct<Quantize>(sides(space.rows), sides(space.cols), storages(wide_types()),
                                      storages(fp8_types()),
                                      choice<Scales>({Scales::given, Scales::tensor, Scales::row,
                                                      Scales::block_1x128, Scales::block_128x128}),
                                      rc::gen::just(false), seeds());
}

inline rc::Gen<Amax> amaxes(const MatrixSpace& space = {}) {
  using namespace detail;
  return rc::gen::construct<Amax>(sides(space.rows), sides(space.cols), storages(wide_types()),
                                  seeds());
}

// Inside a property, `classify` tags the case for RapidCheck's distribution. Tails are told by the
// tiles of `space`.

inline void classify(const Gemm& c, const GemmSpace& space = {}) {
  RC_TAG(detail::Label{detail::scaling_name(c.scaling) + " scales"});
  detail::classify_side("m", c.m, space.m);
  detail::classify_side("n", c.n, space.n);
  detail::classify_side("k", c.k, space.k);
  detail::classify_storage({c.a, c.b, c.out});
}

inline void classify(const Quantize& c, const MatrixSpace& space = {}) {
  constexpr std::array kNames{"given", "tensor", "row", "1x128", "128x128"};
  RC_TAG(detail::Label{std::string(kNames.at(static_cast<size_t>(c.scales))) + " scales"});
  detail::classify_side("rows", c.rows, space.rows);
  detail::classify_side("cols", c.cols, space.cols);
  detail::classify_storage({c.x, c.out});
}

inline void classify(const Amax& c, const MatrixSpace& space = {}) {
  detail::classify_side("rows", c.rows, space.rows);
  detail::classify_side("cols", c.cols, space.cols);
  detail::classify_storage({c.x});
}

}  // namespace fp8check::gen
