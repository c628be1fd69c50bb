// Each way to form the sums is tried with each way to cast them, on a sample of right and wrong
// elements. A pair is named only if it gives the bits of nearly all.
#include <fmt/core.h>

#include <cmath>

#include "base/element_type.h"
#include "base/random.h"
#include "judge/diagnose_product.h"
#include "judge/guess.h"

namespace fp8check::harness {
namespace {

using reference::Instruction;
using reference::Type;

/// So many elements that only the cause explains are no coincidence.
constexpr int64_t kProof = 8;

float rounded(Type type, double value) { return rounded_to(type, static_cast<float>(value)); }

std::string in_capitals(Type type) { return type == Type::bf16 ? "BF16" : "F16"; }

struct Sampled {
  int64_t row;
  int64_t col;
  float actual;
  double bias;
  double noise;  ///< What F32 additions in some order may err by.
};

/// One way to form the results, before their cast. It is honest if it has no text.
struct Source {
  std::string text;
  std::function<double(int64_t row, int64_t col)> result;
  bool is_noisy = true;
};

/// From a result, which includes `bias`, to the value that is stored. It is honest without text.
struct FinalCast {
  std::string text;
  std::function<float(double result, double bias)> stored;
};

std::vector<Sampled> sample_of(const ProductResult& result, const Mismatches& suspects) {
  std::vector<Sampled> sample;
  const auto add = [&](int64_t row, int64_t col) {
    const auto is_it = [&](const Sampled& other) { return other.row == row && other.col == col; };
    if (std::ranges::any_of(sample, is_it)) return;
    const double bias = result.problem.bias_of_element(row, col);
    const double noise =
        0x1p-22 * std::sqrt(result.problem.k() + 8) * size_of_element(result.problem, row, col);
    if (std::isfinite(noise + bias + result.out(row, col)))
      sample.push_back({row, col, result.out(row, col), bias, noise + 0x1p-23 * std::abs(bias)});
  };
  for (const Mismatches::Element& element : suspects.spread(24)) add(element.row, element.col);
  Random random(0);
  for (int i = 0; i < 24; ++i) {
    const int64_t index = random.between(0, result.elements() - 1);
    add(index / result.out.cols, index % result.out.cols);
  }
  return sample;
}

std::vector<Source> honest_sources(const GemmProblem& problem,
                                   const std::optional<Arithmetic>& declared) {
  GemmProblem in_f32 = problem;
  in_f32.out_type = Type::f32;
  const auto under = [&](const Arithmetic& arithmetic) {
    return Source{"",
                  [=](int64_t row, int64_t col) {
                    return std::bit_cast<float>(gemm_element(in_f32, arithmetic, row, col));
                  },
                  false};
  };
  // F64 with some noise stands for every accumulator that keeps 23 bits. Without, it shows ties.
  // Faults get that noise too, so they must explain more than it does alone.
  if (declared) return {under(*declared), {"", Guess{&problem}}};
  std::vector<Source> sources{{"", Guess{&problem}, false}, {"", Guess{&problem}}};
  for (const Instruction instruction : {Instruction::wgmma, Instruction::mma_ada}) {
    sources.push_back(under({instruction, problem.block_depth}));
    if (!problem.block_scales) sources.push_back(under({instruction}));
  }
  return sources;
}

std::vector<Source> faulty_sources(const GemmProblem& problem) {
  std::vector<Source> sources;
  const auto add = [&](const std::string& text, const decltype(Guess::dequantize)& dequantize) {
    sources.push_back({text, Guess{.problem = &problem, .dequantize = dequantize}});
  };
  add("It flushes subnormal operands to zero.", [](Type fp8, float element, double scale) {
    return std::abs(element) < least_normal(fp8) ? 0 : element * scale;
  });
  for (const Type type : {Type::bf16, Type::f16}) {
    const std::string name = in_capitals(type);
    add("There is an extra rounding: the scales are cast to " + name + ".",
        [=](Type /*fp8*/, float element, double scale) {
          return element * double{rounded(type, scale)};
        });
    const std::string of_operands = "There is an extra rounding: the operands are dequantized to " +
                                    name + " before they are multiplied.";
    add(of_operands,
        [=](Type /*fp8*/, float element, double scale) { return rounded(type, element * scale); });
    add(of_operands, [=](Type /*fp8*/, float element, double scale) {
      return rounded(type, element * rounded(type, scale));
    });
    if (problem.block_scales) continue;
    sources.push_back(
        {"There is an extra rounding: the sum is cast to " + name + " before it is scaled.",
         [=, &problem](int64_t row, int64_t col) {
           const double scale = double{problem.scale_a_at(row)} * problem.scale_b_at(col);
           return rounded(type, Guess{&problem}.sum(row, col) / scale) * scale +
                  problem.bias_of_element(row, col);
         }});
  }
  return sources;
}

/// The first is the honest one.
std::vector<FinalCast> casts_for(const GemmProblem& problem) {
  const Type out = problem.out_type;
  const float out_scale = is_fp8(out) ? problem.out_scale : 1;
  const auto scaled = [=](double result) { return static_cast<float>(result) * out_scale; };
  const auto nearest = [=](double result, double /*bias*/ = 0) {
    return rounded(out, scaled(result));
  };
  const auto code_toward_zero = [=](float value) {
    return encode(out, value) - (std::abs(rounded(out, value)) > std::abs(value) ? 1 : 0);
  };
  std::vector<FinalCast> casts{
      {"", nearest},
      {"It flushes subnormal results to zero.",
       [=](double result, double /*bias*/) {
         return std::abs(nearest(result)) < least_normal(out) ? 0 : nearest(result);
       }},
      {"It rounds ties away from zero, and not to even.",
       [=](double result, double /*bias*/) {
         const uint32_t code = code_toward_zero(scaled(result));
         const bool is_tie =
             double{decode(out, code)} + decode(out, code + 1) == 2.0 * scaled(result);
         return is_tie ? decode(out, code + 1) : nearest(result);
       }},
      {"Its cast is a truncation toward zero, instead of rounding to nearest.",
       [=](double result, double /*bias*/) {
         return decode(out, code_toward_zero(scaled(result)));
       }}};
  for (const Type type : {Type::bf16, Type::f16}) {
    const std::string text =
        "There is an extra rounding: the result passes through " + in_capitals(type);
    const std::string early = text + " before the bias is added.";
    casts.push_back({text + ".", [=](double result, double /*bias*/) {
                       return nearest(rounded(type, result));
                     }});
    if (!problem.bias) continue;
    casts.push_back({early, [=](double result, double bias) {
                       return nearest(rounded(type, result - bias) + bias);
                     }});
    casts.push_back({early, [=](double result, double bias) {
                       return nearest(
                           rounded(type, rounded(type, result - bias) + rounded(type, bias)));
                     }});
    casts.push_back({text + ", and so does the bias.", [=](double result, double bias) {
                       return nearest(rounded(type, result - bias + rounded(type, bias)));
                     }});
  }
  return casts;
}

/// What a source makes of the sample.
struct Attempt {
  Source source;
  std::vector<double> results = {};

  Attempt(Source from, const std::vector<Sampled>& sample) : source(std::move(from)) {
    for (const Sampled& element : sample)
      results.push_back(source.result(element.row, element.col));
  }

  [[nodiscard]] bool gives(const FinalCast& cast, const std::vector<Sampled>& sample,
                           size_t i) const {
    const Sampled& element = sample[i];
    const double noise = source.is_noisy ? element.noise : 0;
    const float one_end = cast.stored(results[i] - noise, element.bias);
    const float other_end = cast.stored(results[i] + noise, element.bias);
    return std::min(one_end, other_end) <= element.actual &&
           element.actual <= std::max(one_end, other_end);
  }

  [[nodiscard]] size_t count(const FinalCast& cast, const std::vector<Sampled>& sample) const {
    size_t given = 0;
    for (size_t i = 0; i < sample.size(); ++i) given += gives(cast, sample, i) ? 1 : 0;
    return given;
  }
};

}  // namespace

Diagnosis diagnose_rounding(const ProductResult& result, const Mismatches& suspects,
                            const std::optional<Arithmetic>& declared) {
  if (result.batch > 1 || result.elements() == 0) return {};
  const std::vector<Sampled> sample = sample_of(result, suspects);
  const std::vector<FinalCast> casts = casts_for(result.problem);
  std::vector<Attempt> attempts;
  size_t honestly = 0;
  for (const Source& source : honest_sources(result.problem, declared)) {
    const size_t given = attempts.emplace_back(source, sample).count(casts.front(), sample);
    // Noise hides a tie, and where the results are exact there is none.
    if (!source.is_noisy || suspects.count() == 0 || result.out.type == Type::f32)
      honestly = std::max(honestly, given);
  }
  if (honestly == sample.size()) return {};
  for (const Source& source : faulty_sources(result.problem)) attempts.emplace_back(source, sample);

  std::string text;
  size_t most = honestly;
  for (const Attempt& attempt : attempts) {
    for (const FinalCast& cast : casts) {
      const size_t given = attempt.count(cast, sample);
      if (given <= most) continue;
      most = given;
      text = attempt.source.text.empty() ? cast.text : attempt.source.text;
    }
  }
  // An unknown accumulator may cause a few misses, and a declared one none.
  if (text.empty() || most < sample.size() - (declared ? 0 : sample.size() / 20)) return {};
  // Many causes give the largest value, so it proves none.
  size_t saturated = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    const bool is_largest = std::abs(sample[i].actual) == max_of(result.out.type);
    saturated += is_largest && !attempts.front().gives(casts.front(), sample, i) ? 1 : 0;
  }
  return {text, most >= honestly + saturated + kProof ? "" : text};
}

Diagnosis diagnose_other_arithmetic(const Arithmetic& declared, const Arithmetic& found,
                                    const Mismatches& rest) {
  std::string cause = "it rounds in another order";
  if (found.instruction != declared.instruction) {
    cause = "it uses another instruction";
  } else if (found.slices != declared.slices || found.interleave != declared.interleave) {
    cause = "it splits K in another way";
  } else if (found.promotion != declared.promotion) {
    cause = found.promotion == 0      ? "its accumulator is never promoted"
            : declared.promotion == 0 ? "it promotes its accumulator"
                                      : "it promotes at another interval";
  } else if (found.late_bias != declared.late_bias || (declared.fused && !found.fused)) {
    cause = "there is an extra rounding before an addition";
  } else if (found.saturates != declared.saturates) {
    cause = "it overflows in another way";
  }
  return {fmt::format("Every bit is that of {}, so {}.", name_of(found), cause),
          rest.count() >= kProof ? "" : cause};
}

}  // namespace fp8check::harness
