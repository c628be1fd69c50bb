// The public generators, as a user who includes nothing else sees them.
#include "fp8check/rapidcheck.h"

#include <gtest/gtest.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <set>

namespace fp8check::gen {
namespace {

using Words = std::set<std::string>;

template <class Case>
std::vector<Case> samples(const rc::Gen<Case>& cases, int size) {
  std::vector<Case> drawn(500);
  for (size_t i = 0; i < drawn.size(); ++i) drawn[i] = cases(rc::Random(i), size).value();
  return drawn;
}

template <class Case, class Measure>
int64_t total(const rc::Gen<Case>& cases, int size, Measure measure) {
  int64_t sum = 0;
  for (const Case& c : samples(cases, size)) sum += measure(c);
  return sum;
}

template <class Case, class Measure>
void expect_growth(const rc::Gen<Case>& cases, Measure measure) {
  EXPECT_LT(4 * total(cases, 2, measure), total(cases, 20, measure));
  EXPECT_LT(4 * total(cases, 20, measure), total(cases, 100, measure));
}

/// RapidCheck's own run, whose result the public rc::check only prints.
template <class Property>
rc::detail::TestResult outcome(uint64_t seed, Property property) {
  rc::detail::TestParams params;
  params.seed = seed;
  params.maxSuccess = 2000;
  rc::detail::TestListenerAdapter silent;
  return rc::detail::checkTestable(property, rc::detail::TestMetadata(), params, silent);
}

template <class Case, class Space>
Words tags_of(rc::Gen<Case> (*cases)(const Space&), const Space& space) {
  const auto result = outcome(1, [&] { classify(*cases(space), space); });
  Words all;
  for (const auto& [tags, count] : result.template get<rc::detail::SuccessResult>().distribution) {
    all.insert(tags.begin(), tags.end());
  }
  return all;
}

Words with_every_tail(Words words, const Words& names) {
  for (const std::string& name : names) {
    for (const char* tail : {": empty", ": within a tile", ": one short of a tile", ": whole tiles",
                             ": one past a tile", ": tiles and a tail"}) {
      words.insert(name + tail);
    }
  }
  return words;
}

/// What RapidCheck prints, under several seeds, for a kernel that is wrong where `fails`.
template <class Case, class Fails>
Words counterexamples(const rc::Gen<Case>& cases, Fails fails) {
  Words found;
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const auto result = outcome(seed, [&] { return !fails(*cases); });
    rc::detail::FailureResult failure;
    found.insert(result.match(failure) ? failure.counterExample.at(0).second : "not found");
  }
  return found;
}

TEST(Generators, WriteCaseLines) {
  const Gemm gemm{.m = 2,
                  .n = 3,
                  .k = 32,
                  .a = {.type = FP8CHECK_E5M2, .column_major = true, .padding = 1},
                  .b = {.padding = 16},
                  .out = {.type = FP8CHECK_F32, .padding = 2, .offset = 1},
                  .scaling = FP8CHECK_ROW,
                  .bias = FP8CHECK_BF16,
                  .seed = 7};
  EXPECT_EQ(gemm.line(),
            "gemm m=2 n=3 k=32 a.type=e5m2 a.layout=col a.ld=3 b.ld=48 out.type=f32 out.ld=5 "
            "out.offset=1 scaling=row bias=bf16 seed=7");
  const Quantize quantize{.rows = 2,
                          .cols = 9,
                          .x = {.type = FP8CHECK_F16, .padding = 3},
                          .scales = Quantize::Scales::block_128x128,
                          .reports_amax = true};
  EXPECT_EQ(quantize.line(),
            "quantize rows=2 cols=9 x.type=f16 x.ld=12 scaling=block block=128x128");
}

TEST(Generators, GrowWithTheSize) {
  expect_growth(gemms(), [](const Gemm& c) { return c.m * c.n * c.k; });
  expect_growth(quantizes(), [](const Quantize& c) { return c.rows * c.cols; });
  expect_growth(amaxes(), [](const Amax& c) { return c.rows * c.cols; });
}

TEST(Generators, ReachTheirCapsAndNeverPassThem) {
  std::array<int64_t, 3> largest{};
  for (const Gemm& c : samples(gemms({.m = {0, 8}, .n = {5, 64}, .k = {32, 16}}), 1000)) {
    largest = {std::max(largest[0], c.m), std::max(largest[1], c.n), std::max(largest[2], c.k)};
  }
  EXPECT_EQ(largest, (std::array<int64_t, 3>{0, 5, 32}));
  for (const Gemm& c : samples(gemms(), 1000)) EXPECT_LE(c.m * c.n * c.k, 10'000'000) << c.line();
  EXPECT_THROW(gemms({.k = {64, 0}}), std::invalid_argument);
  EXPECT_THROW(amaxes({.rows = {-1, 8}}), std::invalid_argument);
}

TEST(Generators, GiveFp8OutputsOnlyOnRequest) {
  const auto out_types = [](bool fp8_out) {
    std::set<int> types;
    for (const Gemm& c : samples(gemms({.fp8_out = fp8_out}), 0)) types.insert(c.out.type);
    return types;
  };
  EXPECT_EQ(out_types(false), (std::set<int>{FP8CHECK_BF16, FP8CHECK_F16, FP8CHECK_F32}));
  EXPECT_EQ(out_types(true).size(), 5);
}

TEST(Generators, ReachEveryClass) {
  EXPECT_EQ(tags_of(gemms, {}), with_every_tail({"tensor scales", "row scales", "block scales",
                                                 "column-major", "padded", "misaligned"},
                                                {"m", "n", "k"}));
  EXPECT_EQ(tags_of(quantizes, {}),
            with_every_tail({"given scales", "tensor scales", "row scales", "1x128 scales",
                             "128x128 scales", "padded", "misaligned"},
                            {"rows", "cols"}));
  EXPECT_EQ(tags_of(amaxes, {.rows = {40, 8}, .cols = {9000, 4096}}),
            with_every_tail({"padded", "misaligned"}, {"rows", "cols"}));
}

TEST(Generators, ClassifyACaseByItsTailsAndItsAddress) {
  const auto tags = [](const Amax& c) {
    const auto result = outcome(1, [&] { classify(c); });
    return result.get<rc::detail::SuccessResult>().distribution.begin()->first;
  };
  using Tags = std::vector<std::string>;
  EXPECT_EQ(tags({.rows = 63, .cols = 257, .x = {.type = FP8CHECK_F32, .offset = 4}}),
            (Tags{"rows: one short of a tile", "cols: one past a tile"}));
  EXPECT_EQ(tags({.rows = 1, .cols = 256, .x = {.type = FP8CHECK_F16, .padding = 1, .offset = 4}}),
            (Tags{"rows: within a tile", "cols: whole tiles", "padded", "misaligned"}));
}

TEST(Generators, ShrinkToTheLeastCase) {
  EXPECT_EQ(counterexamples(gemms(), [](const Gemm& c) { return c.m * c.n * c.k > 0; }),
            Words{"gemm m=1 n=1 k=1"});
  EXPECT_EQ(counterexamples(gemms(),
                            [](const Gemm& c) {
                              return c.m > 1 && c.k > 128 && c.k % 128 == 1 && c.b.column_major &&
                                     c.b.padding > 0 && c.bias;
                            }),
            Words{"gemm m=2 n=0 k=129 b.layout=col b.ld=1 bias=bf16"});
  EXPECT_EQ(counterexamples(quantizes(),
                            [](const Quantize& c) {
                              return c.rows > 0 && c.cols % 128 == 127 && c.out.offset > 0 &&
                                     c.scales >= Quantize::Scales::row;
                            }),
            Words{"quantize rows=1 cols=127 out.offset=1 scaling=row amax=none"});
  EXPECT_EQ(counterexamples(amaxes(),
                            [](const Amax& c) {
                              return c.rows > 0 && c.cols > 0 && c.cols % 16 == 0 &&
                                     c.x.type == FP8CHECK_F32;
                            }),
            Words{"amax rows=1 cols=16 x.type=f32"});
}

}  // namespace
}  // namespace fp8check::gen
