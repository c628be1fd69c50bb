// Quantizers' result files: the search for a convention, its verdicts and its diagnoses.
#include <gmock/gmock.h>

#include <cmath>

#include "base/errors.h"
#include "base/scratch.h"
#include "fp8check/reference/group_scale.h"
#include "ops/quantize/quantize.h"
#include "ops/quantize/result_file.h"
#include "ops/shared/values.h"
#include "support/program.h"

namespace fp8check::harness {
namespace {

using reference::GroupShape;
using reference::parse_convention;
using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

StoredTensor stored(Matrix& values, const Shape& shape = {}) {
  return {dtype_of(element_type(values.type())),
          shape.empty() ? Shape{values.rows(), values.cols()} : shape, values.data()};
}

Matrix row_of(Type type, const std::vector<float>& values) {
  Matrix row(type, 1, std::ssize(values));
  for (int64_t i = 0; i < row.cols(); ++i) row.set(0, i, values[i]);
  return row;
}

class QuantizerFile : public testing::Test {
 protected:
  void quantize(const std::string& convention, GroupShape shape, Values values = Values::normal,
                Type type = Type::bf16) {
    x = input_values({values, ScaleValues::one, 2}, {type, Type::e4m3, 1}, 70, 320);
    auto made = quantize_groups_under(parse_convention(convention), x, Type::e4m3, shape);
    out = std::move(made.values);
    scale = std::move(made.scales);
  }

  Safetensors file() {
    return {{{"x", stored(x)}, {"out", stored(out)}, {"scale", stored(scale)}}, nullptr};
  }

  static Judgement judge(const Safetensors& file, const std::string& held_to = "") {
    return read_stored_quantize(file, held_to).value().judge();
  }

  Matrix x;
  Matrix out;
  Matrix scale;
};

TEST_F(QuantizerFile, IsExactUnderANameThatPassesWhenGivenBack) {
  for (const char* name :
       {"fp8check", "pytorch/pow2-by-log", "transformer-engine/pow2/at-most-input-max",
        "deepgemm/ue8m0", "vllm", "sglang", "sglang-token", "deepseek-v3", "fbgemm/amax-cap=40",
        "torchao-inference", "mx", "mx/mx-ceil", "fp8check/divide/amax-plus=1e-06"}) {
    for (const Values values : {Values::normal, Values::special}) {
      quantize(name, {1, 128}, values);
      const Judgement found = judge(file());
      ASSERT_EQ(found.verdict, Verdict::exact) << name << "\n" << found.detail;
      const std::string reported = found.arithmetic.substr(0, found.arithmetic.find(','));
      EXPECT_EQ(judge(file(), reported).verdict, Verdict::exact) << name;
    }
  }
  quantize("fbgemm", {1, 128});
  EXPECT_EQ(judge(file(), "fp8check").verdict, Verdict::wrong);
}

TEST_F(QuantizerFile, TellsItsGroupsFromTheShapeOfItsScales) {
  const std::vector<std::pair<GroupShape, std::string>> shapes{
      {{}, "one scale from the amax"}, {{1, 0}, "each row"},       {{0, 1}, "each column"},
      {{1, 32}, "each 1 x 32"},        {{32, 32}, "each 32 x 32"}, {{128, 128}, "each 70 x 128"}};
  for (const auto& [shape, text] : shapes) {
    quantize("vllm", shape);
    const Judgement found = judge(file());
    EXPECT_EQ(found.verdict, Verdict::exact) << found.detail;
    EXPECT_THAT(found.arithmetic, HasSubstr(text));
  }
  quantize("vllm", {1, 128});
  Safetensors batched = file();
  batched.tensors = {{"x", stored(x, {2, 35, 320})},
                     {"out", stored(out, {2, 35, 320})},
                     {"scale", stored(scale, {2, 35, 3})}};
  EXPECT_EQ(judge(batched).verdict, Verdict::exact);
  scale = Matrix::copy_of(scale.view().transposed());
  EXPECT_THAT(judge(file()),
              AllOf(testing::Field(&Judgement::verdict, Verdict::exact),
                    testing::Field(&Judgement::arithmetic, HasSubstr("transposed"))));
}

TEST_F(QuantizerFile, MayHaveE8M0ScalesOrAStaticOne) {
  quantize("mx", {1, 32});
  std::vector<std::byte> exponents(700);
  for (int64_t i = 0; i < 700; ++i) exponents[i] = std::byte(scale.bits(i / 10, i % 10) >> 23);
  Safetensors mx = file();
  mx.tensors["scale"] = {"F8_E8M0", {70, 10}, exponents.data()};
  EXPECT_THAT(judge(mx).arithmetic, testing::StartsWith("mx,"));
  EXPECT_EQ(judge(mx).verdict, Verdict::exact);

  scale = Matrix::scalar(0.37F);
  out = reference::quantize(x, Type::e4m3, 0.37F);
  EXPECT_EQ(judge(file()).verdict, Verdict::exact);
  EXPECT_EQ(judge(file()).arithmetic, "fp8check, with its scale taken as given");
}

TEST_F(QuantizerFile, IsBoundedOnlyWithinAFewUlp) {
  quantize("fp8check", {1, 0});
  const uint32_t right = scale.bits(9, 0);
  scale.set_bits(9, 0, right + 3);
  EXPECT_EQ(judge(file()).verdict, Verdict::bounded);
  scale.set_bits(9, 0, right + 9);
  EXPECT_EQ(judge(file()).verdict, Verdict::wrong);
  scale.set_bits(9, 0, right);
  out.set_bits(69, 317, out.bits(69, 317) ^ 2);
  EXPECT_EQ(judge(file()).verdict, Verdict::wrong);
  EXPECT_THAT(judge(file()).detail, HasSubstr("1 of 22400 elements of out differ"));
}

TEST_F(QuantizerFile, ShowsTheInputOfATieRoundedAwayFromZero) {
  x = row_of(Type::f32, {1, 2, 3, 9});
  out = row_of(Type::e5m2, {1, 2, 3, 10});
  scale = Matrix::scalar(1);
  const Judgement found = judge(file());
  EXPECT_EQ(found.verdict, Verdict::wrong);
  EXPECT_EQ(found.diagnosis, "It rounds ties away from zero, and not to even.");
  EXPECT_THAT(found.detail, HasSubstr("x[0,3] is 9 (0x41100000), which a scale of 1 makes 9: on "
                                      "the midpoint of 8 and 10"));
}

TEST_F(QuantizerFile, NamesTheTensorAtFault) {
  quantize("fp8check", {1, 0});
  const auto with = [&](const char* name, const StoredTensor& tensor) {
    Safetensors changed = file();
    changed.tensors[name] = tensor;
    return [changed] { judge(changed); };
  };
  const auto says = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  EXPECT_THAT(with("scale", stored(scale, {69})), says("'scale' has shape [69]"));
  EXPECT_THAT(with("scale", {"I64", {2}, scale.data()}), says("'scale' has dtype"));
  EXPECT_THAT(with("out", stored(out, {320, 70})), says("'out' has shape"));
  EXPECT_THAT(with("out", stored(x)), says("'out' has dtype"));
}

TEST_F(QuantizerFile, PassesTheProgramWithAWarningUnlessStrict) {
  quantize("vllm", {1, 128}, Values::special);
  const Scratch scratch;
  write_safetensors(scratch.path("result"), file().tensors, {});
  const ProgramRun run = run_program("verify " + scratch.path("result"));
  EXPECT_EQ(run.code, 0);
  EXPECT_THAT(run.output, AllOf(HasSubstr("NaN is clamped to a finite value"),
                                HasSubstr("under vllm, with a scale for each 1 x 128")));
  EXPECT_EQ(run_program("verify --strict " + scratch.path("result")).code, 1);
}

}  // namespace
}  // namespace fp8check::harness
