// Case lines, case files, generators and the shrinker.
#include <gmock/gmock.h>

#include "base/errors.h"
#include "base/scratch.h"
#include "model/classes.h"
#include "model/subject.h"
#include "ops/registry.h"
#include "support/generators.h"

namespace fp8check::harness {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

RC_GTEST_PROP(CaseLine, RoundTripsEveryGeneratedCase, ()) {
  for (const Subject& subject : all_subjects()) {
    const Case c = *cases_of(subject, 3e8);
    RC_ASSERT(parse_case(to_text(c)) == c);
  }
}

TEST(CaseLine, TakesDefaultsForKeysLeftOut) {
  const Case c = parse_case(
      "gemm m=2 n=3 k=32 a.type=e5m2 a.layout=col b.ld=48 out.offset=1 scaling=row bias=bf16 "
      "seed=7");
  const auto stored = [&](size_t index) {
    const TensorSpec tensor = c.operation().tensors(c).at(index);
    const Placement place = placement_of(tensor, c);
    return std::tuple(tensor.name, carrier_of(tensor.type), place.layout, place.ld, place.offset);
  };
  EXPECT_EQ(stored(0), std::tuple("a", Type::e5m2, Layout::col, 0, 0));
  EXPECT_EQ(stored(1), std::tuple("b", Type::e4m3, Layout::row, 48, 0));
  EXPECT_EQ(stored(4), std::tuple("bias", Type::bf16, Layout::row, 1, 0));
  EXPECT_EQ(stored(6), std::tuple("out", Type::bf16, Layout::row, 0, 1));
  EXPECT_EQ(parse_case("  GEMM  M = 2\tk= 5 "), parse_case("gemm m=2 k=5"));
}

TEST(CaseLine, NamesItsMistake) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"", "empty"},
      {"gem m=1", "unknown operation 'gem'"},
      {"gemm a.layuot=col", "did you mean 'a.layout'"},
      {"amax m=1", "amax has no key 'm'"},
      {"gemm m", "key=value"},
      {"gemm m=1 m=2", "twice"},
      {"gemm m=-1", "m cannot be '-1'"},
      {"gemm m=1e3", "m cannot be '1e3'"},
      {"gemm m=99999999999999999999", "m cannot be"},
      {"gemm a.type=bf16", "it takes e4m3, e5m2"},
      {"gemm k=32 b.ld=31", "b.ld=31 is less than the 32"},
      {"gemm scaling=block accumulation=fast", "needs accumulation=promoted"},
      {"gemm m=1000000 n=1000000", "limit"},
      {"quantize out.type=f32", "out.type must be"},
      {"gemm \x1b[2J=1", "'\\x1B[2j'"},
      {"gemm" + std::string(5000, ' '), "limit of 4096"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { parse_case(mistake.first); },
                ThrowsMessage<InputError>(HasSubstr(mistake.second)));
  }
}

TEST(CaseFile, ReadsTheSameHoweverItWasSaved) {
  const Scratch scratch;
  const std::string clean = "gemm m=2\namax cols=9\n";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : clean) utf16 += {letter, '\0'};
  for (const std::string& text :
       {std::string("gemm m=2\r\namax cols=9"), std::string("gemm m=2\ramax cols=9\r"),
        "\xEF\xBB\xBF" + clean, utf16,
        std::string("# caf\xE9\n\n  Gemm M=2  # first\n\t\namax\xC2\xA0"
                    "cols=9\n")}) {
    EXPECT_EQ(read_case_file(scratch.file("cases", text)),
              read_case_file(scratch.file("clean", clean)));
  }
}

TEST(CaseFile, NamesTheLineAtFault) {
  const Scratch scratch;
  EXPECT_THAT([&] { read_case_file(scratch.file("list", "gemm\n\ngemm q=1\n")); },
              ThrowsMessage<InputError>(HasSubstr("list:3: gemm has no key 'q'")));
  EXPECT_THAT([&] { read_case_file(scratch.file("list", "# nothing\n")); },
              ThrowsMessage<InputError>(HasSubstr("no cases")));
  EXPECT_THAT([&] { read_cases(scratch.path("absent.txt")); },
              ThrowsMessage<InputError>(HasSubstr("No such file")));
}

TEST(Generators, ReachEveryClassOfEachOfOurKernels) {
  for (const Subject& subject : all_subjects()) {
    if (subject.is_peer) continue;
    std::vector<CaseClass> missed = classes_for(subject);
    for (uint64_t seed = 0; seed < 3000; ++seed) {
      const Case c = subject.generate(Random(seed), 3e7);
      ASSERT_EQ(objection_to(c), std::nullopt) << to_text(c);
      std::erase_if(missed, [&](const CaseClass& each) { return each.holds(c); });
    }
    for (const CaseClass& each : missed)
      ADD_FAILURE() << subject.name << ": " << each.group << " " << each.name;
  }
}

TEST(Values, AreTheSameBytesEverywhere) {
  // A stored case line must mean the same numbers on any machine, and in any later release.
  uint64_t hash = 0;
  const auto add = [&](const Matrix& matrix) {
    for (const std::byte byte : matrix.bytes()) hash = hash * 1000003 + static_cast<uint64_t>(byte);
  };
  for (int values = 0; values <= static_cast<int>(Values::ones); ++values) {
    Case c = parse_case("gemm m=9 n=7 k=70 b.type=e5m2 scaling=row bias=f16 seed=4");
    c.set(kValues, static_cast<Values>(values));
    c.set(kScales, static_cast<ScaleValues>(values % 4));
    const Matrices inputs = c.operation().inputs(c);
    for (const char* name : {"a", "b", "scale_a", "bias"}) add(inputs.at(name));
    add(input_values(Pattern::of(c), {Type::bf16, Type::e4m3, 1.5}, 9, 32));
    add(history_values(Pattern::of(c), 5, 0, 2));
  }
  EXPECT_EQ(hash, 15736357055853485572U);
}

RC_GTEST_PROP(Shrinker, EndsAtACaseWithNothingToSpare, ()) {
  Case c = *cases_of(find_subject("gemm_hopper"), 3e8);
  c.set(kAType, Type::e5m2);
  RC_PRE(c[kK] > 40 && c[kM] > 0);
  const auto fails = [](const Case& x) {
    return x[kK] > 40 && x[kM] > 0 && x[kAType] == Type::e5m2;
  };
  RC_ASSERT(to_text(shrink(c, fails)) == "gemm m=1 n=0 k=41 a.type=e5m2");
}

}  // namespace
}  // namespace fp8check::harness
