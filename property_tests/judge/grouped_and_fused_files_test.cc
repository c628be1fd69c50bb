// `fp8check verify` on the files of grouped GEMMs and fused quantizers, whole and damaged.
#include <cmath>

#include <fmt/core.h>

#include "judge/made_result.h"
#include "model/result_file.h"
#include "ops/quantize/quantize.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

/// A case's inputs, and outputs of zeros for a test to fill.
struct CaseFile {
  explicit CaseFile(const std::string& line)
      : c(parse_case(line)), values(c.operation().inputs(c)) {
    for (const TensorSpec& tensor : c.operation().tensors(c)) {
      if (tensor.access != Access::output) continue;
      values[tensor.name] =
          Matrix(carrier_of(tensor.type), tensor.items() * tensor.rows(), tensor.cols());
    }
  }

  void expect(int code, const std::string& words) const {
    std::vector<std::pair<TensorSpec, MatrixView>> tensors;
    for (const TensorSpec& tensor : c.operation().tensors(c)) {
      if (tensor.is_present) tensors.emplace_back(tensor, values.at(tensor.name));
    }
    const Scratch scratch;
    write_result_file(scratch.path("result"), tensors, {});
    const ProgramRun run = run_program("verify " + scratch.path("result"));
    EXPECT_EQ(run.code, code) << run.output;
    EXPECT_THAT(run.output, HasSubstr(words));
  }

  /// With row scales: these rows of `out`, by the weights of `group`.
  void multiply(int64_t first, int64_t rows, int64_t group) {
    const auto of_a = [&](const char* name) {
      return values.at(name).view().select_rows(first, rows);
    };
    const auto of_b = [&](const char* name) {
      return values.at(name).view().select_rows(group * c[kN], c[kN]);
    };
    const Matrix product = gemm({.a = of_a("a"),
                                 .b = of_b("b"),
                                 .scale_a = of_a("scale_a"),
                                 .scale_b = of_b("scale_b"),
                                 .out_type = c[kOutType]},
                                parse_arithmetic("wgmma/promote128/scale-b-a"));
    Matrix& out = values.at("out");
    std::ranges::copy(product.bytes(), out.data() + first * out.cols() * bytes_of(out.type()));
  }

  /// With row scales.
  void quantize(const std::function<double(int64_t row, int64_t col)>& value) {
    Matrix wide(Type::f32, values.at("out").rows(), values.at("out").cols());
    for (int64_t row = 0; row < wide.rows(); ++row) {
      for (int64_t col = 0; col < wide.cols(); ++col) {
        wide.set(row, col, static_cast<float>(value(row, col)));
      }
    }
    const Case plain = parse_case(
        fmt::format("quantize rows={} cols={} x.type=f32 scaling=row", wide.rows(), wide.cols()));
    const Matrices made = expected_outputs(plain, {{"x", wide}}, {});
    values["out"] = made.at("out");
    values["scale"] = made.at("scale");
  }

  void flip(const char* name, int64_t row, int64_t col, uint32_t bits) {
    values.at(name).set_bits(row, col, values.at(name).bits(row, col) ^ bits);
  }

  Case c;
  Matrices values;
};

TEST(GroupedFiles, ByOffsets) {
  CaseFile file("grouped_gemm group_m=17,0,40,1 n=48 k=384 scaling=row");
  file.multiply(0, 17, 0);
  file.multiply(17, 40, 2);
  file.multiply(57, 1, 3);
  file.expect(0, "exact: all 2784 elements");
  file.flip("out", 57, 5, 1);
  file.expect(3, "In group 3 of 4");
  file.multiply(57, 1, 3);
  file.multiply(17, 1, 0);
  file.expect(1, "row 0 of group 2 is computed with b and scale_b of group 0");
  for (const int offset : {16, 59, -1}) {
    file.values.at("offsets").set_bits(1, 0, offset);
    file.expect(2, fmt::format("offsets[1] is {} but must be from 17 to 58", offset));
  }
}

TEST(GroupedFiles, WithCountsLeaveTheRowsPastThemUnread) {
  CaseFile file("grouped_gemm group_m=5,0,9 n=32 k=256 grouping=masked spare_m=1 scaling=row");
  file.multiply(0, 5, 0);
  file.multiply(20, 9, 2);
  file.expect(0, "exact: all 448 elements");
  file.values.at("counts").set_bits(0, 0, 6);
  file.expect(1, "In group 0 of 3");
  file.values.at("counts").set_bits(0, 0, 11);
  file.expect(2, "counts[0] is 11 but must be from 0 to 10");
}

TEST(FusedFiles, OfASiluPassOnlyWithEveryCodeAndScaleRight) {
  CaseFile file("silu_mul_quantize rows=9 cols=300");
  file.quantize([&](int64_t row, int64_t col) {
    const double gate = file.values.at("gate")(row, col);
    return gate / (1 + std::exp(-gate)) * file.values.at("up")(row, col);
  });
  file.expect(0, "bounded, and accepted");
  file.flip("out", 4, 7, 1);
  file.expect(1, "[4,7] is truly");
  file.flip("out", 4, 7, 1);
  file.flip("scale", 2, 0, 1 << 8);
  file.expect(1, "scale[2,0]");
  file.values.at("up").set(1, 2, NAN);
  file.expect(2, "tensor 'up' holds nan at [1,2]");
}

TEST(FusedFiles, OfANormHaveTheirEpsRead) {
  CaseFile file("rms_norm_quantize rows=40 cols=64 eps=1e-5");
  const Matrix& x = file.values.at("x");
  file.quantize([&](int64_t row, int64_t col) {
    double mean = 0;
    for (int64_t i = 0; i < x.cols(); ++i) mean += double{x(row, i)} * x(row, i) / 64;
    return x(row, col) / std::sqrt(mean + 1e-5) * file.values.at("weight")(col, 0);
  });
  file.expect(0, "bounded, and accepted");
  file.values.at("eps").set(0, 0, 1e-6F);
  file.expect(1, "It uses an eps of 1e-5");
}

}  // namespace
}  // namespace fp8check::harness
