// An operation that the core has never heard of, and that has what ours lack: a list key, integer
// tensors of rank 3, and output elements that are not to be written.
//
// Each item of `x` is cut into segments of rows, and `out` gets the sum of each. An empty segment's
// row must stay as it was. `out` has one more row, whose contents are unspecified.
#pragma once

#include <numeric>

#include "judge/judge_tensor.h"
#include "model/subject.h"

namespace fp8check::harness::toy {

inline constexpr KeyName<int64_t> kItems{"items"};
inline constexpr KeyName<int64_t> kWidth{"width"};
inline constexpr KeyName<Value> kLengths{"lengths"};

inline int64_t rows_of(const Case& c) {
  const Value lengths = c[kLengths];
  return std::reduce(lengths.begin(), lengths.end());
}

inline std::vector<TensorSpec> tensors(const Case& c) {
  const Value lengths = c[kLengths];
  const int64_t rows = std::ssize(lengths) + 1;
  const auto duty = [=](int64_t row, int64_t /*col*/) {
    if (row % rows == rows - 1) return Duty::unspecified;
    return lengths[row % rows] == 0 ? Duty::must_stay : Duty::defined;
  };
  return {{.name = "x",
           .type = ElementType::i32,
           .shape = {c[kItems], rows_of(c), c[kWidth]},
           .freedom = kAnyLayout},
          {.name = "out",
           .type = ElementType::i32,
           .shape = {c[kItems], rows, c[kWidth]},
           .access = Access::output,
           .freedom = kAnyLd,
           .duty = duty}};
}

inline Matrices inputs(const Case& c) {
  Matrix x(carrier_of(ElementType::i32), c[kItems] * rows_of(c), c[kWidth]);
  Random random(c[kSeed]);
  for (int64_t row = 0; row < x.rows(); ++row) {
    for (int64_t col = 0; col < x.cols(); ++col) x.set_bits(row, col, random.between(1, 99));
  }
  return {{"x", x}};
}

inline Judgement judge(const CallResult& result, const Rules& /*rules*/) {
  const Case& c = result.spec;
  const Matrix& x = result.inputs.at("x");
  Matrix expected = Matrix::copy_of(result.outputs.at("out"));
  for (int64_t item = 0, from = 0, to = 0; item < c[kItems]; ++item, ++to) {
    for (const int64_t length : c[kLengths]) {
      for (int64_t col = 0; col < x.cols() && length > 0; ++col) {
        uint32_t sum = 0;
        for (int64_t i = 0; i < length; ++i) sum += x.bits(from + i, col);
        expected.set_bits(to, col, sum);
      }
      from += length;
      ++to;
    }
  }
  return judge_tensor("out", expected, result.outputs.at("out"));
}

/// `first_keys` come before its own.
inline Operation make_operation(Keys first_keys = {}) {
  const auto draw_lengths = [](const Case& /*c*/, Random& random) {
    Value lengths(random.between(1, 5));
    for (int64_t& length : lengths) length = random.between(0, 9);
    return lengths;
  };
  first_keys.insert(first_keys.end(),
                    {size_key(kItems, 1).one_of({0, 1, 2, 3}), size_key(kWidth, 4),
                     list_key(kLengths, 0, 100).drawn(draw_lengths)});
  Interface interface;
  interface.edges = {{"width", {4, 8}}};
  return with_derived_keys(
      {.name = "segment_sum",
       .keys = first_keys,
       .tensors = tensors,
       .inputs = inputs,
       .judge = judge,
       .work = [](const Case& c) { return 1e4 * static_cast<double>(c[kItems] * c[kWidth]); },
       .tail = {"width", "the last columns"},
       .interface = interface});
}

inline const Operation& operation() {
  static const Operation made = make_operation();
  return made;
}

inline Case parse(std::string_view line) {
  return parse_case(line, [](const auto&...) { return Case(operation()); });
}

inline uint32_t& element(const Argument& tensor, int64_t item, int64_t row, int64_t col) {
  const Shape strides = tensor.strides();
  return static_cast<uint32_t*>(
      tensor.data())[item * strides[0] + row * strides[1] + col * strides[2]];
}

inline void sum_segments(const Call& call) {
  const Value lengths = call.spec[kLengths];
  for (int64_t item = 0; item < call.spec[kItems]; ++item) {
    for (int64_t col = 0; col < call.spec[kWidth]; ++col) {
      for (int64_t segment = 0, row = 0; segment < std::ssize(lengths); ++segment) {
        for (int64_t i = 0; i < lengths[segment]; ++i) {
          uint32_t& sum = element(*call.find("out"), item, segment, col);
          sum = (i == 0 ? 0 : sum) + element(*call.find("x"), item, row++, col);
        }
      }
    }
  }
}

/// A right kernel, followed by `afterwards`.
inline Subject subject(const std::function<void(const Call&)>& afterwards = [](const Call&) {}) {
  return {.name = "sums",
          .summary = "",
          .operation = &operation(),
          .hints = {operation().interface.edges},
          .prepare = [afterwards](const Call& call) {
            return Prepared{{[afterwards, call] {
              sum_segments(call);
              afterwards(call);
              return LaunchStatus();
            }}};
          }};
}

}  // namespace fp8check::harness::toy
