// Faults that FP8 kernels have had in the field. Each test gives the input, and the right result as
// a literal; the reference has to agree with it too.
#include <cmath>

#include "ops/gemm/subjects.h"
#include "ops/quantize/subjects.h"
#include "support/on_device.h"

namespace fp8check::harness {
namespace {

constexpr float kInf = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

using Floats = std::vector<float>;
using Bits = std::vector<uint32_t>;

void fill(Matrix& matrix, const std::function<float(int64_t, int64_t)>& value) {
  for (int64_t i = 0; i < matrix.rows(); ++i) {
    for (int64_t j = 0; j < matrix.cols(); ++j) matrix.set(i, j, value(i, j));
  }
}

Bits bits_of(const MatrixView& view) {
  Bits bits;
  for (int64_t i = 0; i < view.rows * view.cols; ++i)
    bits.push_back(view.bits(i / view.cols, i % view.cols));
  return bits;
}

class GemmFault : public OnDevice {
 protected:
  /// Runs each of our GEMM kernels, which must be exact, and returns their outputs.
  std::vector<Matrix> run(const std::string& line,
                          const std::function<void(Matrices&)>& edit = {}) {
    const Case c = parse_case("gemm " + line);
    Matrices inputs = c.operation().inputs(c);
    if (edit) edit(inputs);
    std::vector<Matrix> outputs;
    for (const Subject* subject : subjects("gemm")) {
      Trial trial(c, device(), inputs);
      const Outcome outcome = check(*subject, trial);
      EXPECT_TRUE(is_exact(outcome)) << subject->name << ": " << line;
      if (outcome.digest != 0) outputs.push_back(Matrix::copy_of(trial.output("out")));
    }
    return outputs;
  }

  static void expect_values(const std::vector<Matrix>& outputs,
                            const std::function<float(int64_t, int64_t)>& value) {
    for (const Matrix& out : outputs) {
      Matrix expected = out;
      fill(expected, value);
      EXPECT_EQ(bits_of(out), bits_of(expected));
    }
  }

  static void expect_same(const std::vector<Matrix>& left, const std::vector<Matrix>& right) {
    EXPECT_TRUE(std::ranges::equal(left, right, {}, &Matrix::bytes, &Matrix::bytes));
  }
};

TEST_P(GemmFault, PackedStoreAtAnOddAddress) {
  for (const std::string offset : {"0", "1"}) {
    expect_values(run("m=2 n=3 k=32 out.type=e4m3 values=ones scales=one out.offset=" + offset),
                  [](auto, auto) { return 32; });
  }
}

TEST_P(GemmFault, DroppedArgument) {
  expect_values(run("m=16 n=16 k=16 out.type=e4m3 values=ones scales=one",
                    [](Matrices& in) { in["out_scale"] = Matrix::scalar(0.5); }),
                [](auto, auto) { return 8; });
}

TEST_P(GemmFault, ScalarScaleReadAsAVector) {
  const auto scales = [](Matrices& in) {
    in["scale_a"] = Matrix::scalar(2);
    in["scale_b"] = Matrix::scalar(4);
  };
  expect_values(run("m=16 n=32 k=32 values=ones poison=nan", scales),
                [](auto, auto) { return 256; });
}

TEST_P(GemmFault, WrongBlocksScale) {
  const auto scales = [](Matrices& in) {
    fill(in["scale_b"], [](int64_t cols, int64_t k) {
      return (cols == 0 ? 1.0F : 2.0F) * (k == 0 ? 1.0F : 4.0F);
    });
  };
  expect_values(run("m=128 n=256 k=256 scaling=block values=ones scales=one", scales),
                [](auto, int64_t col) { return col < 128 ? 640 : 1280; });
}

TEST_P(GemmFault, ReadPastATail) {
  // The offsets put each buffer's last byte right against the unmapped page.
  run("m=257 n=16 k=32 scaling=row scale_a.offset=3 bias=bf16 fence=end");
  run("m=257 n=3 k=5 a.offset=11 b.offset=1 out.offset=5 scaling=row scale_a.offset=3 "
      "scale_b.offset=1 fence=end");
}

TEST_P(GemmFault, EmptyShapes) {
  run("m=0");
  run("n=0");
  expect_values(run("k=0"), [](auto, auto) { return 0; });
  expect_values(run("k=0 scaling=block bias=f16 values=ones"), [](auto, auto) { return 1; });
}

TEST_P(GemmFault, StridesTakenFromTheShape) {
  const auto rows = [](Matrices& in) { fill(in["a"], [](int64_t row, auto) { return row + 1; }); };
  expect_values(run("m=2 n=16 k=32 a.ld=48 poison=nan values=ones scales=one", rows),
                [](int64_t row, auto) { return row == 0 ? 32 : 64; });
}

TEST_P(GemmFault, StridedBiasAndTransposedViews) {
  const std::string dense = "m=33 n=40 k=150 bias=bf16";
  expect_same(run(dense), run(dense + " bias.stride=2 a.layout=col b.layout=col"));
}

TEST_P(GemmFault, VectorPathChosenByShapeAlone) {
  for (const std::string aligned : {"m=64 n=64 k=128 scaling=row bias=bf16 ",
                                    "m=64 n=64 k=128 scaling=block bias=e4m3 out.type=e4m3 "}) {
    const std::vector<Matrix> expected = run(aligned);
    for (const char* buffer :
         {"a", "b", "out", "scale_a", "scale_b", "bias", "bias_scale", "out_scale"}) {
      expect_same(expected, run(aligned + buffer + ".offset=1"));
    }
  }
}

TEST_P(GemmFault, ThirtyTwoBitOffsets) {
  const std::vector<Matrix> dense = run("m=3 n=3 k=48");
  for (const std::string buffer : {"a", "b", "out"}) {
    expect_same(dense, run("m=3 n=3 k=48 " + buffer + ".ld=1073741824"));
  }
}

TEST_P(GemmFault, GridLimit) {
  const int64_t m = 65535 * 128 + 1;
  if (device().info().is_gpu) {
    run("n=1 k=16 m=" + std::to_string(m));
    return;
  }
  // Running it would take the emulator minutes, so its launch is checked and then dropped.
  const DeviceInfo& info = device().info();
  const auto dry = open_emulator({.architecture = info.architecture, .runs_kernels = false});
  alignas(16) std::array<std::byte, 16> unread{};
  for (const auto kernel : {kernels::GemmKernel::automatic, kernels::GemmKernel::portable}) {
    kernels::GemmArgs args{m, 1, 16, {&unread}, {&unread}, {&unread, kernels::Type::e4m3}};
    args.kernel = kernel;
    args.tuning = {.tile_m = 128, .tile_n = 128};
    kernels::GemmPlan plan;
    ASSERT_TRUE(library().plan_gemm(args, plan).ok());
    // The portable kernel has a block for each tile, and Hopper's one for each multiprocessor.
    EXPECT_EQ(plan.path.blocks, plan.kernel == kernels::GemmKernel::hopper ? 132 : 65536);
    EXPECT_TRUE(library().gemm(args, dry->stream()).ok());
    EXPECT_FALSE(dry->finish());
  }
}

TEST_P(GemmFault, NarrowAccumulator) {
  const auto operands = [](Matrices& in) {
    fill(in["a"], [](auto, int64_t k) { return k == 0 ? 256 : k < 128 ? 0 : 1; });
    in["b"] = in["a"];
  };
  expect_values(run("m=1 n=1 k=4224 out.type=f32 scales=one", operands),
                [](auto, auto) { return 69632; });
}

TEST_P(GemmFault, MissingBarrierOrEarlyWait) {
  // Enough K to go round every ring, and few enough blocks that each takes several tiles.
  const std::string line = "m=130 n=136 k=2304 scaling=row invariant=yes blocks=2";
  const std::vector<Matrix> first = run(line);
  for (uint64_t repeat = 1; repeat < (device().info().is_gpu ? 30U : 3U); ++repeat) {
    device().seed_schedule(repeat);
    expect_same(first, run(line));
  }
}

FP8CHECK_ON_EVERY_DEVICE(GemmFault);

class QuantizeFault : public OnDevice {
 protected:
  /// `x` is given row by row; empty keeps the case's own values.
  const Trial& run(const std::string& line, const Floats& x = {}, float scale = 1) {
    const Case c = parse_case(line);
    Matrices inputs = quantize_inputs(c, scale);
    if (inputs.contains("history")) inputs["history"] = Matrix(Type::f32, 1, c[kHistory]);
    if (!x.empty())
      fill(inputs["x"], [&](int64_t row, int64_t col) { return x.at(row * c[kCols] + col); });
    trial_ = std::make_unique<Trial>(c, device(), inputs);
    EXPECT_TRUE(is_exact(check(find_subject(c.operation().name), *trial_))) << line;
    return *trial_;
  }

  [[nodiscard]] kernels::DelayedState state() const {
    return delayed_state_in(trial_->output("state"));
  }

  /// Another call on the same buffers, the scaling state as the last one left it.
  void step_again(const Floats& x) {
    const kernels::QuantizeArgs args = quantize_args(call_of(*trial_));
    trial_->refill("x", {Type::f32, x.data(), 1, std::ssize(x), std::ssize(x)});
    ASSERT_TRUE(library().quantize(args, device().stream()).ok());
    ASSERT_FALSE(device().finish());
    ASSERT_EQ(trial_->collect(), "");
  }

 private:
  std::unique_ptr<Trial> trial_;
};

TEST_P(QuantizeFault, TransposedStoreMasksTheWrongAxis) {
  for (const std::string shape : {"rows=3 cols=5", "rows=5 cols=3"}) {
    EXPECT_EQ(bits_of(run("quantize transpose=also values=ones " + shape).output("transposed")),
              Bits(15, 0x38));
  }
}

TEST_P(QuantizeFault, EmptyShapes) {
  for (const std::string line :
       {"amax rows=0", "amax cols=0", "quantize rows=0 scaling=row",
        "quantize cols=0 scaling=block transpose=also", "quantize cols=0 scale=delayed"}) {
    EXPECT_EQ(bits_of(run(line).output("amax")), Bits{0});
  }
}

TEST_P(QuantizeFault, VectorPathChosenByShapeAlone) {
  for (const std::string mode :
       {"scale=current ", "scaling=row ", "scaling=block transpose=also "}) {
    const std::string aligned = "quantize rows=16 cols=256 " + mode;
    const Bits expected = bits_of(run(aligned).output("out"));
    for (const char* buffer : {"x", "out", "scale", "amax", "transposed"}) {
      EXPECT_EQ(bits_of(run(aligned + buffer + ".offset=1").output("out")), expected);
    }
  }
}

TEST_P(QuantizeFault, ThirtyTwoBitOffsets) {
  for (const std::string mode :
       {"scale=current ", "scaling=row ", "scaling=block transpose=also "}) {
    const std::string dense = "quantize rows=3 cols=3 " + mode;
    const Bits expected = bits_of(run(dense).output("out"));
    for (const char* buffer : {"x", "out", "transposed"}) {
      EXPECT_EQ(bits_of(run(dense + buffer + ".ld=1073741824").output("out")), expected);
    }
  }
}

TEST_P(QuantizeFault, ZeroBlock) {
  const Trial& trial = run("quantize rows=2 cols=2 scaling=row", {0, 0, 448, 448});
  EXPECT_EQ(bits_of(trial.output("out")), (Bits{0, 0, 0x7E, 0x7E}));
  EXPECT_EQ(trial.output("scale")(0, 0), 1e-12F);
  EXPECT_EQ(trial.output("scale")(1, 0), 1);
}

TEST_P(QuantizeFault, TinyAmax) {
  for (const std::string mode : {"scale=current", "scaling=row", "scaling=block"}) {
    const Trial& trial = run("quantize cols=2 x.type=f32 " + mode, {0x1p-120F, 0});
    EXPECT_EQ(trial.output("scale")(0, 0), 1e-12F);
    EXPECT_EQ(bits_of(trial.output("out")), (Bits{0, 0}));
  }
}

TEST_P(QuantizeFault, ClampSwallowsNan) {
  constexpr int kLength = 37;
  for (int at = 0; at + 3 <= kLength; ++at) {
    Floats x(kLength, 0);
    Bits expected(kLength, 0);
    std::ranges::copy(Floats{kNan, 1, 448}, x.begin() + at);
    std::ranges::copy(Bits{0x7F, 0x38, 0x7E}, expected.begin() + at);
    const Trial& trial = run("quantize cols=37", x);
    EXPECT_EQ(bits_of(trial.output("out")), expected);
    EXPECT_EQ(trial.output("amax")(0, 0), 448);
  }
}

TEST_P(QuantizeFault, SignedMaximum) {
  EXPECT_EQ(run("amax cols=2", {-8, 1}).output("amax")(0, 0), 8);
  EXPECT_EQ(run("quantize cols=2", {-8, 1}).output("amax")(0, 0), 8);
}

TEST_P(QuantizeFault, DoubleRounding) {
  EXPECT_EQ(
      bits_of(run("quantize cols=1 x.type=f32", {std::bit_cast<float>(0x3F880001)}).output("out")),
      Bits{0x39});
  for (const Type type : {Type::e4m3, Type::e5m2}) {
    Floats x;
    Bits expected;
    for (uint32_t code = 0; code < format_of(type).max_code; ++code) {
      const float midpoint = (decode(type, code) + decode(type, code + 1)) / 2;
      x.insert(x.end(), {std::nextafter(midpoint, 0.0F), midpoint, std::nextafter(midpoint, kInf)});
      expected.insert(expected.end(), {code, code + code % 2, code + 1});
    }
    const std::string line = "quantize x.type=f32 cols=" + std::to_string(x.size()) + " out.type=";
    EXPECT_EQ(bits_of(run(line + std::string(name_of(type)), x).output("out")), expected);
  }
}

TEST_P(QuantizeFault, DivideOrMultiply) {
  EXPECT_EQ(run("quantize cols=1", {2800}, 7).output("out")(0, 0), 416);
}

TEST_P(QuantizeFault, SharedSlot) {
  // Rows of unlike size follow each other through one block's reduction slots.
  for (uint64_t schedule = 0; schedule < 4; ++schedule) {
    device().seed_schedule(schedule);
    run("quantize rows=9 cols=5000 scaling=row blocks=1");
    run("quantize rows=300 cols=300 scaling=block block=128x128 transpose=also blocks=1");
  }
}

TEST_P(QuantizeFault, StaleAmax) {
  const Trial& trial = run("quantize cols=1 x.type=f32 scale=delayed history=1", {8});
  step_again({2});
  EXPECT_EQ(trial.output("amax")(0, 0), 2);
  EXPECT_EQ(state().amax, 2);
  EXPECT_EQ(state().used_scale, 8.0F / 448);
  EXPECT_EQ(state().scale, 2.0F / 448);
}

TEST_P(QuantizeFault, MarginInverted) {
  const Floats x{2, 1.5, 1, 0.5};
  const Trial& trial = run("quantize cols=4 x.type=f32 scale=delayed margin=1", x);
  step_again(x);
  const MatrixView out = trial.output("out");
  EXPECT_EQ((Floats{out(0, 0), out(0, 1), out(0, 2), out(0, 3)}), (Floats{224, 160, 112, 56}));
}

TEST_P(QuantizeFault, InfPoisonsTheHistory) {
  const Trial& trial = run("quantize cols=3 scale=delayed history=4", {1, kInf, -2}, 3);
  EXPECT_EQ(state().scale, 3);
  EXPECT_EQ(state().amax, kInf);
  EXPECT_EQ(state().overflows, 1U);
  EXPECT_EQ(bits_of(trial.output("history")), Bits(4, 0));
}

TEST_P(QuantizeFault, RingPositionOutOfRange) {
  const Trial& trial = run("quantize cols=1 scale=delayed history=4 position=6", {2});
  EXPECT_EQ(bits_of(trial.output("history")), (Bits{0, 0, 0x40000000, 0}));
  EXPECT_EQ(state().position, 3U);
}

FP8CHECK_ON_EVERY_DEVICE(QuantizeFault);

}  // namespace
}  // namespace fp8check::harness
