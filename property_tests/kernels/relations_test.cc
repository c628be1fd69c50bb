// How a kernel's output must change when its input does. No reference takes part, so these would
// catch a mistake that the kernels and the reference share.
#include <cmath>

#include "fp8check/rapidcheck.h"
#include "support/on_device.h"

namespace fp8check::harness {
namespace {

/// Two tiles each way, and three blocks of K.
constexpr gen::GemmSpace kTwoTiles{.m = {72, 64}, .n = {72, 64}, .k = {300, 128}};

using Numbers = std::vector<float>;
using Order = std::vector<int64_t>;

Numbers numbers_in(const MatrixView& matrix, float factor = 1) {
  Numbers numbers;
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t col = 0; col < matrix.cols; ++col) numbers.push_back(matrix(row, col) * factor);
  }
  return numbers;
}

Order shuffled(int64_t count) {
  Order order(count);
  Random random(*rc::gen::arbitrary<uint64_t>());
  for (int64_t i = 0; i < count; ++i) {
    order[i] = i;
    std::swap(order[i], order[random.between(0, i)]);
  }
  return order;
}

Matrix with_rows_in(const Order& order, const Matrix& matrix) {
  Matrix moved = matrix;
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    for (int64_t col = 0; col < matrix.cols(); ++col) {
      moved.set_bits(row, col, matrix.bits(order[row], col));
    }
  }
  return moved;
}

void multiply_by(float factor, Matrix& matrix) {
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    for (int64_t col = 0; col < matrix.cols(); ++col)
      matrix.set(row, col, matrix(row, col) * factor);
  }
}

void copy_into_corner(const Matrix& small, Matrix& large) {
  for (int64_t row = 0; row < small.rows(); ++row) {
    for (int64_t col = 0; col < small.cols(); ++col) large.set_bits(row, col, small.bits(row, col));
  }
}

struct Given {
  explicit Given(const std::string& line)
      : spec(parse_case(line)), inputs(spec.operation().inputs(spec)) {}

  Case spec;
  Matrices inputs;
};

class Relations : public OnDevice {
 protected:
  /// `property` is given each of our kernels for the operation.
  void expect_of(const char* operation, const std::function<void(const Subject&)>& property) const {
    for (const Subject* subject : subjects(operation)) {
      if (subject->domain) continue;  // The public generators make no MX cases.
      EXPECT_TRUE(rc::check(subject->name, [&] { property(*subject); }));
    }
  }

  [[nodiscard]] Matrices outputs_of(const Subject& subject, const Given& given) const {
    Trial trial(given.spec, device(), given.inputs);
    const Outcome ran = execute(trial, trial.prepare(subject).launches.front());
    if (ran.verdict != Verdict::exact) RC_FAIL(ran.detail);
    Matrices outputs;
    for (const auto& [name, view] : trial.result().outputs) outputs[name] = Matrix::copy_of(view);
    return outputs;
  }

  [[nodiscard]] Matrix out_of(const Subject& subject, const Given& given) const {
    return outputs_of(subject, given).at("out");
  }
};

TEST_P(Relations, SwappedOperandsTransposeAProduct) {
  expect_of("gemm", [&](const Subject& subject) {
    gen::Gemm c = *gen::gemms(kTwoTiles);
    // A bias and block scales treat the sides differently. So does the order of two scales, unless
    // they are powers of two, and so may the choice to split K.
    c.bias.reset();
    if (c.scaling == FP8CHECK_BLOCK) c.scaling = FP8CHECK_ROW;
    const std::string keys = " scales=pow2 invariant=yes";
    const Given given(c.line() + keys);
    std::swap(c.m, c.n);
    std::swap(c.a, c.b);
    Given swapped(c.line() + keys);
    swapped.inputs = given.inputs;
    std::swap(swapped.inputs["a"], swapped.inputs["b"]);
    std::swap(swapped.inputs["scale_a"], swapped.inputs["scale_b"]);
    RC_ASSERT(out_of(subject, swapped).bytes() ==
              Matrix::copy_of(out_of(subject, given).view().transposed()).bytes());
  });
}

TEST_P(Relations, PermutedRowsPermuteAProduct) {
  expect_of("gemm", [&](const Subject& subject) {
    const gen::Gemm c = *gen::gemms(kTwoTiles);
    classify(c, kTwoTiles);
    const Order order = shuffled(c.m);
    const Given given(c.line());
    Given permuted = given;
    permuted.inputs["a"] = with_rows_in(order, given.inputs.at("a"));
    if (c.scaling != FP8CHECK_TENSOR) {
      permuted.inputs["scale_a"] = with_rows_in(order, given.inputs.at("scale_a"));
    }
    RC_ASSERT(out_of(subject, permuted).bytes() ==
              with_rows_in(order, out_of(subject, given)).bytes());
  });
}

TEST_P(Relations, APowerOfTwoInAScalePassesThroughAProduct) {
  expect_of("gemm", [&](const Subject& subject) {
    gen::Gemm c = *gen::gemms(kTwoTiles);
    c.bias.reset();
    if (c.out.type == FP8CHECK_F16) c.out.type = FP8CHECK_F32;  // Its range is too narrow.
    const float factor = std::ldexp(1.0F, *rc::gen::element(1, -1, 20, -20));
    const Given given(c.line());
    Given scaled = given;
    multiply_by(factor, scaled.inputs[*rc::gen::arbitrary<bool>() ? "scale_a" : "scale_b"]);
    RC_ASSERT(numbers_in(out_of(subject, scaled)) == numbers_in(out_of(subject, given), factor));
  });
}

TEST_P(Relations, PaddingWithZerosKeepsAProduct) {
  expect_of("gemm", [&](const Subject& subject) {
    const gen::Gemm c = *gen::gemms(kTwoTiles);
    const int64_t multiple = *rc::gen::element(2, 16, 128);
    gen::Gemm whole = c;
    for (int64_t* side : {&whole.m, &whole.n, &whole.k}) *side = round_up(*side, multiple);
    const Given given(c.line() + " invariant=yes");
    Given padded(whole.line() + " invariant=yes");
    for (auto& [name, matrix] : padded.inputs) {
      matrix = Matrix(matrix.type(), matrix.rows(), matrix.cols());
      copy_into_corner(given.inputs.at(name), matrix);
    }
    RC_ASSERT(numbers_in(out_of(subject, padded).view().block(0, 0, c.m, c.n)) ==
              numbers_in(out_of(subject, given)));
  });
}

TEST_P(Relations, PermutedRowsPermuteCodesAndTheirScales) {
  expect_of("quantize", [&](const Subject& subject) {
    using Scales = gen::Quantize::Scales;
    gen::Quantize c = *gen::quantizes();
    if (c.scales == Scales::block_128x128) c.scales = Scales::block_1x128;
    classify(c);
    const Order order = shuffled(c.rows);
    const Given given(c.line());
    Given permuted = given;
    permuted.inputs["x"] = with_rows_in(order, given.inputs.at("x"));
    const Matrices after = outputs_of(subject, permuted);
    for (const auto& [name, before] : outputs_of(subject, given)) {
      const bool has_rows = name == "out" || c.scales >= Scales::row;
      RC_ASSERT(after.at(name).bytes() ==
                (has_rows ? with_rows_in(order, before) : before).bytes());
    }
  });
}

TEST_P(Relations, APowerOfTwoInTheInputMovesOnlyTheScales) {
  expect_of("quantize", [&](const Subject& subject) {
    gen::Quantize c = *gen::quantizes();
    RC_PRE(c.rows > 0 && c.cols > 0);
    c.scales = std::max(c.scales, gen::Quantize::Scales::tensor);
    if (c.x.type == FP8CHECK_F16) c.x.type = FP8CHECK_F32;
    const float factor = std::ldexp(1.0F, *rc::gen::element(1, -1, 20));
    const Given given(c.line());
    Given scaled = given;
    multiply_by(factor, scaled.inputs["x"]);
    const Matrices before = outputs_of(subject, given);
    const Matrices after = outputs_of(subject, scaled);
    RC_ASSERT(after.at("out").bytes() == before.at("out").bytes());
    RC_ASSERT(numbers_in(after.at("scale")) == numbers_in(before.at("scale"), factor));
  });
}

TEST_P(Relations, AnAmaxIsTheLargerOfThoseOfTwoParts) {
  expect_of("amax", [&](const Subject& subject) {
    const gen::Amax c = *gen::amaxes();
    classify(c);
    const Matrix x = Given(c.line()).inputs.at("x");
    const auto amax_in = [&](int64_t row, int64_t col, int64_t rows, int64_t cols) {
      Given part(gen::Amax{rows, cols, c.x}.line());
      part.inputs["x"] = Matrix::copy_of(x.view().block(row, col, rows, cols));
      return outputs_of(subject, part).at("amax")(0, 0);
    };
    const int64_t row = *rc::gen::inRange<int64_t>(0, c.rows + 1);
    const int64_t col = *rc::gen::inRange<int64_t>(0, c.cols + 1);
    const float whole = amax_in(0, 0, c.rows, c.cols);
    RC_ASSERT(whole == std::max(amax_in(0, 0, row, c.cols), amax_in(row, 0, c.rows - row, c.cols)));
    RC_ASSERT(whole == std::max(amax_in(0, 0, c.rows, col), amax_in(0, col, c.rows, c.cols - col)));
  });
}

// The emulated Hopper runs every one of our kernels.
INSTANTIATE_TEST_SUITE_P(Emulator, Relations, testing::Values(Where::emulated_hopper));
FP8CHECK_ON_GPU(Relations);

}  // namespace
}  // namespace fp8check::harness
