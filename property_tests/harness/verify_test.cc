// Finding the Arithmetic of a result, and reading result files.
#include <gmock/gmock.h>

#include "base/errors.h"
#include "base/scratch.h"
#include "judge/judge_product.h"
#include "ops/registry.h"
#include "support/gemm_inputs.h"
#include "support/generators.h"

namespace fp8check::harness {
namespace {

using reference::parse_arithmetic;
using testing::HasSubstr;

RC_GTEST_PROP(Search, ExplainsAnyArithmeticThroughAFile, (uint64_t seed)) {
  const Case c = *small_gemms();
  RC_PRE(c[kM] > 0 && c[kN] > 0);
  // With one block of K and one scale_b, a file's shapes may not say that its scales are blocks.
  RC_PRE(c[kScaling] != Scaling::block || c[kK] > 128 || c[kN] > 128 || (c[kN] > 1 && c[kM] > 1));
  const GemmInputs inputs(c);
  const Matrix out = gemm(inputs.problem(c), any_arithmetic(c, seed));
  const Scratch scratch;
  write_result_file(scratch.path("result"), {c, inputs.tensors, {{"out", out}}});
  const ResultFile file = read_result_file(scratch.path("result"));
  const Judgement found = judge_undeclared(file.result);
  RC_ASSERT(found.detail == "");
  RC_ASSERT(judge_declared(file.result, parse_arithmetic(found.arithmetic)).detail == "");
}

TEST(Search, ExplainsTheSignOfAZeroUnderBlockScales) {
  const Case c = parse_case(
      "gemm m=1 n=5 k=0 scaling=block bias=e5m2 values=subnormal scales=extreme seed=44881");
  const GemmInputs inputs(c);
  const Matrix out = gemm(inputs.problem(c), parse_arithmetic("wgmma/promote128/minus-zero"));
  const Judgement found = judge_undeclared({inputs.problem(c), out});
  EXPECT_EQ(found.detail, "");
  EXPECT_THAT(found.arithmetic, testing::EndsWith("/minus-zero"));
}

RC_GTEST_PROP(Search, ExplainsUnusualArithmetics, (uint64_t seed)) {
  const Case c = *small_gemms();
  const GemmInputs inputs(c);
  const Arithmetic used = unusual_arithmetic(c, seed);
  RC_LOG() << name_of(used);
  const Matrix out = gemm(inputs.problem(c), used);
  RC_ASSERT(judge_undeclared({inputs.problem(c), out}).detail == "");
}

class Judging : public testing::Test {
 protected:
  const Case c = parse_case("gemm m=40 n=50 k=1300 out.type=f32 scaling=row");
  const GemmInputs inputs{c};
  const std::string name = "wgmma/fast/split2/scale-b-a";
  Matrix out = gemm(inputs.problem(c), parse_arithmetic(name));

  [[nodiscard]] Judgement judge() const { return judge_undeclared({inputs.problem(c), out}); }
};

TEST_F(Judging, NamesTheArithmetic) { EXPECT_EQ(judge().arithmetic, name); }

TEST_F(Judging, NamesTheNearestAndListsTheRest) {
  out.set_bits(17, 3, out.bits(17, 3) ^ 1);
  const Judgement judgement = judge();
  EXPECT_EQ(judgement.verdict, Verdict::bounded);
  EXPECT_THAT(judgement.detail,
              HasSubstr(name + " explains all but 1 of 2000 elements:\n  out[17,3]"));
  EXPECT_EQ(judge_declared({inputs.problem(c), out}, parse_arithmetic(name)).verdict,
            Verdict::wrong);
}

TEST_F(Judging, CallsAnElementOutsideTheBoundWrong) {
  for (const float value : {1e6F, std::numeric_limits<float>::quiet_NaN()}) {
    out.set(39, 49, value);
    EXPECT_EQ(judge().verdict, Verdict::wrong);
    EXPECT_THAT(judge().detail, HasSubstr("1 of 2000 elements are outside the proven bound"));
  }
}

TEST_F(Judging, CallsAnUnknownButHonestSumBounded) {
  for (int i = 0; i < 2000; ++i) {
    float sum = 0;
    for (int k = 1299; k >= 0; --k)
      sum += inputs.tensors.at("a")(i / 50, k) * inputs.tensors.at("b")(i % 50, k) *
             inputs.tensors.at("scale_a")(i / 50, 0);
    out.set(i / 50, i % 50, sum * inputs.tensors.at("scale_b")(i % 50, 0));
  }
  EXPECT_EQ(judge().verdict, Verdict::bounded);
}

TEST_F(Judging, CallsADroppedTailWrong) {
  GemmProblem shorter = inputs.problem(c);
  shorter.a.cols = shorter.b.cols = 1280;
  out = gemm(shorter, parse_arithmetic(name));
  EXPECT_EQ(judge().verdict, Verdict::wrong);
}

TEST(RecordedLibraries, AreExact) {
  const auto found = [](const char* path) {
    const ResultFile file = read_result_file(path);
    const Judgement judgement = judge_undeclared(file.result);
    return judgement.detail + judgement.arithmetic;
  };
  EXPECT_EQ(found("examples/cublaslt_h100.safetensors"), "wgmma/promote128");
  EXPECT_EQ(found("property_tests/vectors/cublaslt_block_split.safetensors"),
            "wgmma/promote128/split2/unit512");
}

std::string container(const std::string& header, size_t data_bytes) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header +
         std::string(data_bytes, '\0');
}

std::string tensor(const char* name, const char* dtype, const char* shape, int begin, int end) {
  return std::string("\"") + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape +
         R"(,"data_offsets":[)" + std::to_string(begin) + "," + std::to_string(end) + "]}";
}

TEST(ResultFiles, NameWhatIsWrongWithThem) {
  const std::string a = "{" + tensor("a", "F8_E4M3", "[2,4]", 0, 8) + ",";
  const std::string ab = a + tensor("b", "F8_E4M3", "[1,4]", 8, 12) + ",";
  const std::string all = ab + tensor("out", "F32", "[2,1]", 12, 20);
  const std::vector<std::pair<std::string, std::string>> files{
      {"", "truncated"},
      {"This is a text file, and long enough.", "not a safetensors file"},
      {container(all + "}", 20).substr(0, 30), "truncated"},
      {container(all + "}", 19), "the file is truncated at 19"},
      {container(all + "}", 21), "1 bytes after its last tensor"},
      {std::string(8, '\x7F') + "{}", "past the limit of 1 MiB"},
      {container(all, 20), "not a valid JSON object"},
      {container("{\"a\":" + std::string(100000, '['), 0), "nests deeper"},
      {container(all + "," + tensor("b", "F32", "[]", 20, 24) + "}", 24), "two tensors named 'b'"},
      {container(ab + tensor("out", "F32", "[2,1]", 11, 19) + "}", 19), "overlaps"},
      {container(ab + tensor("out", "F32", "[2,2]", 12, 20) + "}", 20), "needs 16 bytes"},
      {container(ab + tensor("out", "F32", "[-2,1]", 12, 20) + "}", 20), "non-negative"},
      {container(ab + tensor("out", "F32", "[4294967296,4294967296]", 12, 12) + "}", 12),
       "too large"},
      {container(ab + tensor("out", "F32", "[1,2]", 12, 20) + "}", 20),
       "'out' has shape [1,2] but must be [2,1]"},
      {container(ab + tensor("out", "I32", "[2,1]", 12, 20) + "}", 20), "'out' has dtype 'I32'"},
      {container(ab + tensor("result", "F32", "[2,1]", 12, 20) + "}", 20), "no tensor 'out'"},
      {container(a + tensor("b", "F8_E4M3", "[1,3]", 8, 11) + "," +
                     tensor("out", "F32", "[2,1]", 11, 19) + "}",
                 19),
       "'b' has shape [1,3] but must be [1,4]"},
      {container(all + "," + tensor("scale_a", "F32", "[3]", 20, 32) + "}", 32),
       "'scale_a' has shape [3]"},
      {container(all + "," + tensor("bias", "F32", "[2]", 20, 28) + "}", 28),
       "'bias' has shape [2]"}};
  const Scratch scratch;
  EXPECT_EQ(read_result_file(scratch.file("good", container(all + "}", 20))).result.elements(), 2);
  for (const auto& file : files) {
    EXPECT_THAT([&] { read_result_file(scratch.file("bad", file.first)); },
                testing::ThrowsMessage<InputError>(HasSubstr(file.second)));
  }
}

}  // namespace
}  // namespace fp8check::harness
