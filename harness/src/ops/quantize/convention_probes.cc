#include "ops/quantize/convention_probes.h"

#include <fmt/core.h>

#include <algorithm>

#include "judge/mismatches.h"

namespace fp8check::harness {
namespace {

using reference::Convention;

/// All that a Convention may depend on: a kernel for other types is often other code.
Case kind_of(const Case& c, const Domain& domain) {
  Case kind = domain.defaults();
  for (const char* key : {"x.type", "out.type", "scaling", "block", "scale"}) {
    if (c.find(key) != nullptr) kind.set(key, c.value(key));
  }
  if (c[kAmax] == AmaxSlot::none) kind.set(kAmax, AmaxSlot::none);
  return kind;
}

/// `outputs` maps names to matrices, or to views of them.
template <class Outputs>
int64_t misses_under(const Convention& convention, const Case& c, const Matrices& inputs,
                     const Outputs& outputs) {
  int64_t count = 0;
  for (const auto& [name, wanted] : expected_outputs(c, inputs, convention)) {
    if (!outputs.contains(name)) continue;
    Mismatches wrong(wanted.type(), wanted.rows(), wanted.cols());
    wrong.compare(wanted, outputs.at(name));
    count += wrong.count();
  }
  return count;
}

ConventionClues clues_in(const Case& c, const Matrices& outputs_for_zeros) {
  ConventionClues clues{.reports_a_maximum = c[kAmax] != AmaxSlot::none};
  if (casts(c)) clues.fp8 = c[kOutType];
  if (outputs_for_zeros.contains("scale"))
    clues.scale_of_zeros = outputs_for_zeros.at("scale")(0, 0);
  return clues;
}

struct Probe {
  Values values;
  int64_t seed;
  float scale;  ///< If one is given.
};

/// Zeros come before these. A small odd scale puts many quotients on a midpoint, which a reciprocal
/// misses. An odd seed has NaN but no Inf.
constexpr std::array<Probe, 9> kProbes{{{Values::normal, 1, 0.3F},
                                        {Values::ties, 2, 7},
                                        {Values::ties, 3, 0.7F},
                                        {Values::saturating, 4, 0.6F},
                                        {Values::special, 5, 1},
                                        {Values::special, 6, 3},
                                        {Values::subnormal, 7, 0.5F},
                                        {Values::cancelling, 8, 0.011F},
                                        {Values::wide, 9, 5}}};

}  // namespace

ConventionJudge::ConventionJudge(std::shared_ptr<const Domain> domain, const std::string& declared)
    : domain_(std::move(domain)) {
  if (!declared.empty()) declared_.push_back(reference::parse_convention(declared));
}

Outcome ConventionJudge::probe(const Case& kind, const Rerun& rerun, Conventions& fitting) const {
  // A small input is quick, and a kernel that refuses it may take whole tiles.
  for (const int64_t rows : {kProbeRows, kProbeCols}) {
    Case c = kind;
    c.set(kRows, rows);
    c.set(kCols, kProbeCols);
    if (const Case inside = domain_->nearest(c); kind_of(inside, *domain_) == kind) c = inside;
    const auto run = [&](const Matrices& inputs) {
      Outcome ran = rerun(c, inputs);
      if (ran.verdict == Verdict::wrong)
        ran.detail.insert(0, "On a probe like '" + to_text(c) + "', ");
      return ran;
    };
    const auto narrow = [&](const Matrices& inputs, const Outcome& ran) {
      keep_the_best(fitting, [&](const Convention& convention) {
        return misses_under(convention, c, inputs, ran.outputs);
      });
    };

    Matrices inputs = c.operation().inputs(c);
    inputs["x"] = Matrix(c[kXType], c[kRows], c[kCols]);
    Outcome ran = run(inputs);
    if (ran.verdict == Verdict::refused) continue;
    if (ran.verdict == Verdict::wrong) return ran;
    fitting = candidate_conventions(clues_in(c, ran.outputs));
    narrow(inputs, ran);
    for (const Probe& probe : kProbes) {
      if (domain_->excludes(kValues.name, static_cast<int64_t>(probe.values))) continue;
      c.set(kValues, probe.values);
      c.set(kSeed, probe.seed);
      inputs = quantize_inputs(c, probe.scale);
      ran = run(inputs);
      if (ran.verdict == Verdict::wrong) return ran;
      if (ran.verdict == Verdict::exact) narrow(inputs, ran);
    }
    sort_by_name(fitting);
    break;
  }
  return {};
}

Outcome ConventionJudge::operator()(const CallResult& result, const Rerun& rerun) {
  const Case& c = result.spec;
  const auto fits = [&](const Convention& convention) {
    return misses_under(convention, c, result.inputs, result.outputs) == 0;
  };
  const Case kind = kind_of(c, *domain_);
  Conventions& fitting = declared_.empty() ? fitting_[to_text(kind)] : declared_;
  if (fitting.empty()) {
    // A probe that crashes is blamed on this case, so a smaller one starts none without need.
    const bool is_smaller = c[kRows] < kProbeRows || c[kCols] < kProbeCols;
    if (is_smaller && fits({})) return {};
    Conventions found{{}};
    Outcome probed = probe(kind, rerun, found);
    if (probed.verdict == Verdict::wrong) return probed;
    fitting = found;
  }
  if (const auto found = std::ranges::find_if(fitting, fits); found != fitting.end()) {
    return {{Verdict::exact, name_of(*found)}};
  }
  Outcome outcome{c.operation().judge(result, {.convention = fitting.front()})};
  outcome.arithmetic = name_of(fitting.front());
  outcome.detail =
      fmt::format("Under {}, {}, {}", outcome.arithmetic,
                  declared_.empty() ? "which fits its probes best" : "as declared", outcome.detail);
  return outcome;
}

}  // namespace fp8check::harness
