#include "ops/quantize/convention_probes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "engine/check.h"

namespace fp8check::harness {
namespace {

using reference::Convention;
using Conventions = std::vector<Convention>;
using Apply = Convention::Apply;
using Zero = Convention::Zero;

/// All that a Convention may depend on: a kernel for other types is often other code.
Case kind_of(const Case& c) {
  Case kind = Case::defaults(c.operation);
  kind.x.type = c.x.type;
  kind.out.type = c.out.type;
  kind.scaling = c.scaling;
  kind.square_blocks = c.square_blocks;
  kind.source = c.source;
  kind.amax = c.amax == AmaxSlot::none ? AmaxSlot::none : AmaxSlot::overwrite;
  return kind;
}

bool makes_scales(const Case& c) {
  return c.operation == Operation::quantize &&
         (c.scaling != Scaling::tensor || c.source != ScaleSource::given);
}

/// Each of `all` with each value of one member.
template <class Member>
void vary(Conventions& all, Member Convention::*member, std::initializer_list<Member> values) {
  Conventions varied;
  for (Convention convention : all) {
    for (const Member value : values) {
      convention.*member = value;
      varied.push_back(convention);
    }
  }
  all = varied;
}

/// The rules for zeros that could have given a block of zeros this scale.
Conventions zero_rules(float scale, Type fp8) {
  // No floor is so large that its step passes 1, so this tells a step from a multiplier.
  const float step = scale > 1 ? 1 / scale : scale;
  Conventions rules{
      {}, {.zero = Zero::one, .floor = 0}, {.zero = Zero::one_unless_finite, .floor = 0}};
  if (!(step > 0 && step < 1)) return rules;
  for (const Zero zero : {Zero::scale_floor, Zero::amax_floor, Zero::amax_plus}) {
    const float floor = zero == Zero::scale_floor ? step : step * max_of(fp8);
    // People write round numbers, and a power of two may have been rounded up from one.
    const auto rounded =
        static_cast<float>(std::strtod(fmt::format("{:.4g}", floor).c_str(), nullptr));
    const auto decade = static_cast<float>(std::pow(10.0, std::floor(std::log10(floor))));
    for (const float each :
         {decade, rounded, floor, std::nextafter(floor, 0.0F), std::nextafter(floor, 1e9F)}) {
      const Convention rule{.zero = zero, .floor = each};
      if (std::ranges::count(rules, rule) == 0) rules.push_back(rule);
    }
  }
  return rules;
}

/// Only the members that can show in a case are varied. The plainest come first.
Conventions candidates_for(const QuantizeTrial& zeros) {
  const Case& c = zeros.spec();
  Conventions all{{}};
  if (makes_scales(c)) {
    all = zero_rules(zeros.output("scale")(0, 0), c.out.type);
    vary(all, &Convention::power_of_two, {false, true});
    vary(all, &Convention::via_reciprocal, {false, true});
    vary(all, &Convention::apply, {Apply::reciprocal, Apply::divide, Apply::multiply});
  } else if (c.operation == Operation::quantize) {
    vary(all, &Convention::apply, {Apply::reciprocal, Apply::divide});
  }
  if (c.operation == Operation::quantize) {
    vary(all, &Convention::inverse, {false, true});
    vary(all, &Convention::overflow, {reference::Overflow::saturate, reference::Overflow::ieee});
  }
  if (makes_scales(c) || c.amax != AmaxSlot::none) vary(all, &Convention::keeps_nan, {false, true});
  return all;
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

/// Fewest words first, which puts a preset before what merely acts like it.
void sort_by_name(Conventions& conventions) {
  std::ranges::stable_sort(conventions, {}, [](const Convention& convention) {
    return std::ranges::count(name_of(convention), '/');
  });
}

}  // namespace

ConventionJudge::ConventionJudge(std::shared_ptr<const Limits> limits, const std::string& declared)
    : limits_(std::move(limits)) {
  if (!declared.empty()) declared_.push_back(reference::parse_convention(declared));
}

Outcome ConventionJudge::probe(const Subject& subject, const Case& kind, Device& device,
                               Conventions& fitting) const {
  // A small input is quick, and a kernel that refuses it may take whole tiles.
  for (const int64_t rows : {kProbeRows, kProbeCols}) {
    Case c = kind;
    c.rows = rows;
    c.cols = kProbeCols;
    if (const Case inside = limits_->nearest(c); kind_of(inside) == kind) c = inside;
    Outcome ran;
    const auto run = [&](QuantizeInputs inputs) {
      auto trial = std::make_unique<QuantizeTrial>(c, device, std::move(inputs));
      ran = execute(*trial, subject.prepare(*trial).launches.front());
      if (ran.verdict == Verdict::wrong)
        ran.detail = "On a probe like '" + to_text(c) + "', " + ran.detail;
      return ran.verdict == Verdict::exact ? std::move(trial) : nullptr;
    };

    QuantizeInputs zeros(c);
    zeros.x = Matrix(c.x.type, c.rows, c.cols);
    std::unique_ptr<QuantizeTrial> trial = run(std::move(zeros));
    if (ran.verdict == Verdict::refused) continue;
    if (!trial) return ran;
    fitting = candidates_for(*trial);
    const auto narrow = [&] {
      std::multimap<int64_t, Convention> by_misses;
      for (const Convention& each : fitting) by_misses.emplace(trial->mismatches_under(each), each);
      fitting.clear();
      for (const auto& [misses, each] : by_misses) {
        if (misses == by_misses.begin()->first) fitting.push_back(each);
      }
    };
    narrow();
    for (const Probe& probe : kProbes) {
      c.values = probe.values;
      c.seed = probe.seed;
      if (limits_->objection(c).find("values") != std::string::npos) continue;
      QuantizeInputs inputs(c);
      inputs.scale = probe.scale;
      inputs.x = input_values(c, probe.scale);
      trial = run(std::move(inputs));
      if (ran.verdict == Verdict::wrong) return ran;
      if (trial) narrow();
    }
    sort_by_name(fitting);
    break;
  }
  return {};
}

Outcome ConventionJudge::operator()(const Subject& subject, Trial& any_trial) {
  const auto& trial = static_cast<const QuantizeTrial&>(any_trial);
  const Case kind = kind_of(trial.spec());
  Conventions& fitting = declared_.empty() ? fitting_[to_text(kind)] : declared_;
  if (fitting.empty()) {
    // A probe that crashes is blamed on this case, so a smaller one starts none without need.
    const bool is_smaller = trial.spec().rows < kProbeRows || trial.spec().cols < kProbeCols;
    if (is_smaller && trial.mismatches_under({}) == 0) return {};
    Conventions found{{}};
    Outcome probed = probe(subject, kind, trial.device(), found);
    if (probed.verdict == Verdict::wrong) return probed;
    fitting = found;
  }
  const auto fits = std::ranges::find_if(
      fitting, [&](const Convention& each) { return trial.mismatches_under(each) == 0; });
  if (fits != fitting.end()) return {{Verdict::exact, name_of(*fits)}};
  Outcome outcome{trial.judge_under(fitting.front())};
  outcome.arithmetic = name_of(fitting.front());
  outcome.detail =
      fmt::format("Under {}, {}, {}", outcome.arithmetic,
                  declared_.empty() ? "which fits its probes best" : "as declared", outcome.detail);
  return outcome;
}

}  // namespace fp8check::harness
