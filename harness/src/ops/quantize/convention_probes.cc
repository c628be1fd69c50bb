#include "ops/quantize/convention_probes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "judge/judge_tensor.h"
#include "judge/quantizer/habits.h"
#include "judge/quantizer/telling_inputs.h"

namespace fp8check::harness {
namespace {

using Probe = ConventionJudge::Probe;

struct ProbeData {
  Values values;
  int64_t seed;
  ScaleValues scales = ScaleValues::random;
};

/// An odd seed has NaN but no Inf. The two of `edges` reach two steps and one step past an edge.
constexpr std::array<ProbeData, 12> kProbeData{{{Values::zeros, 0},
                                                {Values::normal, 1},
                                                {Values::ties, 2, ScaleValues::pow2},
                                                {Values::ties, 3},
                                                {Values::saturating, 4},
                                                {Values::special, 5},
                                                {Values::special, 6},
                                                {Values::subnormal, 7},
                                                {Values::cancelling, 8},
                                                {Values::wide, 9},
                                                {Values::edges, 13, ScaleValues::pow2},
                                                {Values::edges, 19}}};

/// A small input is quick. A kernel that refuses it may take whole tiles, and a domain may allow
/// only less.
constexpr const char* kUsualShape = "rows=16 cols=256";
/// An amax leaves only NaN to ask about.
constexpr const char* kAmaxShape = "rows=16 cols=32";
constexpr const char* kWholeTiles = "rows=256 cols=384";
constexpr std::array kSmallerShapes{"rows=1 cols=256", "rows=16 cols=128", "rows=16 cols=32",
                                    "rows=1 cols=32",  "rows=1 cols=8",    "rows=1 cols=1"};

/// A kernel for other types, or another kind of scale, is often other code.
std::string kind_of(const Case& c) {
  if (!casts(c)) return std::string(name_of(c[kXType]));
  return fmt::format("{} {} {} {}", name_of(c[kXType]), name_of(c[kOutType]),
                     static_cast<int>(scale_mode(c)), group_shape(c).cols);
}

bool is_inside(const Domain& domain, const Case& c) { return domain.terms_broken_by(c).empty(); }

bool takes_values(const Domain& domain, Values values) {
  return !domain.excludes(kValues.name, static_cast<int64_t>(values));
}

/// A case of that kind inside the domain, with that shape or a larger one.
std::optional<Case> case_like(const Domain& domain, const Case& kind, const char* shape) {
  const Case wanted = with_settings(kind, shape);
  const Case c = domain.nearest(wanted);
  const bool fits = c[kRows] >= wanted[kRows] && c[kCols] >= wanted[kCols];
  return fits && kind_of(c) == kind_of(kind) ? std::optional(c) : std::nullopt;
}

/// One for each kind that the domain has. F32 comes first, since its steps are the finest.
std::vector<Case> cases_of_each_kind(const Domain& domain) {
  const Case& defaults = domain.defaults();
  const Questions& questions = defaults.operation().interface.questions;
  std::vector<Questions::Variant> variants = questions.variants;
  std::ranges::copy(questions.rare_variants, back_inserter(variants));
  std::vector<Case> cases;
  for (const Type input : {Type::f32, Type::bf16, Type::f16}) {
    for (const Type fp8 : {Type::e4m3, Type::e5m2}) {
      if (!casts(defaults) && fp8 != Type::e4m3) continue;
      for (const Questions::Variant& variant : variants) {
        Case kind = with_settings(defaults, variant.settings);
        kind.set(kXType, input);
        if (casts(kind)) kind.set(kOutType, fp8);
        std::optional<Case> c = case_like(domain, kind, casts(kind) ? kUsualShape : kAmaxShape);
        for (const char* shape : kSmallerShapes) {
          if (!c) c = case_like(domain, kind, shape);
        }
        if (c) cases.push_back(*c);
      }
    }
  }
  return cases;
}

/// Nothing if the domain lacks those values.
std::optional<Case> with_data(const Domain& domain, Case c, const ProbeData& data) {
  c.set(kValues, data.values);
  c.set(kSeed, data.seed);
  if (casts(c) && !domain.excludes(kScales.name, static_cast<int64_t>(data.scales))) {
    c.set(kScales, data.scales);
  }
  return is_inside(domain, c) ? std::optional(c) : std::nullopt;
}

Groups groups_in(const std::deque<Probe>& probes, const std::string& kind = "") {
  Groups groups;
  for (const Probe& probe : probes) {
    if (!casts(probe.spec) || (!kind.empty() && kind_of(probe.spec) != kind)) continue;
    std::ranges::move(sample_groups(quantize_result_of(probe.result())), back_inserter(groups));
  }
  return groups;
}

/// Runs probes and keeps their results. One that is refused or breaks a guard is passed over, since
/// the run's own cases will show that under their own names.
class Prober {
 public:
  Prober(const Domain& domain, const Rerun& rerun, std::deque<Probe>& probes)
      : domain_(domain), rerun_(rerun), probes_(probes) {}

  /// Returns a case of each kind that the kernel took.
  std::vector<Case> run_the_usual_probes() {
    std::vector<Case> taken;
    for (const Case& small : cases_of_each_kind(domain_)) {
      const std::optional<Case> kind =
          takes(small) ? small : case_like(domain_, small, kWholeTiles);
      if (!kind || (*kind != small && !takes(*kind))) continue;
      taken.push_back(*kind);
      for (const ProbeData& data : kProbeData) {
        const auto c = with_data(domain_, *kind, data);
        if (c) run({*c, c->operation().inputs(*c)});
      }
      // These have whole rows of zeros too, so the floor must be known.
      if (!takes_values(domain_, Values::zeros) && takes_values(domain_, Values::special)) {
        run_on(*kind, {0}, 1);
      }
    }
    return taken;
  }

  /// Returns whether the conventions that are left explain every answer.
  bool ask_until_they_agree(Conventions& conventions, const std::vector<Case>& kinds) {
    const InputRange range{takes_values(domain_, Values::subnormal),
                           takes_values(domain_, Values::wide),
                           takes_values(domain_, Values::special)};
    const bool takes_any_scale =
        !domain_.excludes(kScales.name, static_cast<int64_t>(ScaleValues::random));
    std::set<std::tuple<Type, Type, bool>> asked;
    for (const Case& kind : kinds) {
      if (!casts(kind)) continue;
      const bool is_given = scale_mode(kind) == kernels::ScaleMode::given;
      if ((is_given && !takes_any_scale) ||
          !asked.emplace(kind[kXType], kind[kOutType], is_given).second) {
        continue;
      }
      const Ask ask = [&](const std::vector<float>& elements, float scale) {
        if (!run_on(kind, elements, scale)) return Groups();
        return sample_groups(quantize_result_of(probes_.back().result()));
      };
      if (!tell_apart(conventions, {kind[kXType], kind[kOutType]}, is_given, range, ask)) {
        return false;
      }
    }
    return true;
  }

  std::optional<Outcome> fatal;

 private:
  bool takes(const Case& c) { return run({c, c.operation().inputs(c)}); }

  bool run_on(const Case& kind, const std::vector<float>& elements, float scale) {
    Matrices inputs = quantize_inputs(kind, scale);
    Matrix& x = inputs.at("x");
    for (int64_t row = 0; row < x.rows(); ++row) {
      for (int64_t col = 0; col < x.cols(); ++col) x.set(row, col, elements[col % elements.size()]);
    }
    return run({kind, std::move(inputs), {}, true});
  }

  bool run(Probe probe) {
    if (fatal) return false;
    Outcome ran = rerun_(probe.spec, probe.inputs);
    if (ran.device_lost) {
      ran.detail.insert(0, "On a probe like '" + to_text(probe.spec) + "', ");
      fatal = ran;
    }
    if (ran.verdict != Verdict::exact) return false;
    probe.outputs = std::move(ran.outputs);
    probes_.push_back(std::move(probe));
    return true;
  }

  const Domain& domain_;
  const Rerun& rerun_;
  std::deque<Probe>& probes_;
};

bool reports_a_nan_amax(const Probe& probe) {
  return probe.outputs.contains("amax") && std::isnan(probe.outputs.at("amax")(0, 0));
}

bool reports_a_scale(const Probe& probe) { return probe.outputs.contains("scale"); }

}  // namespace

std::vector<Case> first_quantize_cases(const Domain& domain) {
  const std::vector<Case> kinds = cases_of_each_kind(domain);
  if (kinds.empty()) return {};
  std::vector<Case> cases{
      with_data(domain, kinds.front(), {Values::revealing, 0}).value_or(kinds.front())};
  // Outside its domain, a kernel must refuse this or get it right.
  Case transposed = with_settings(kinds.front(), "x.layout=col");
  keep_padding(kinds.front(), transposed);
  if (is_inside(domain, transposed) || domain.tries_outside()) cases.push_back(transposed);
  return cases;
}

CallResult Probe::result() const {
  CallResult result{spec, inputs, {}};
  for (const auto& [name, values] : outputs) result.outputs[name] = values;
  return result;
}

ConventionJudge::ConventionJudge(std::shared_ptr<const Domain> domain, const std::string& declared)
    : domain_(std::move(domain)), rules_{.is_a_guess = declared.empty()} {
  if (!declared.empty()) rules_.convention = reference::parse_convention(declared);
}

std::optional<Outcome> ConventionJudge::run_probes(const Rerun& rerun) {
  probes_.clear();
  Prober prober(*domain_, rerun, probes_);
  const std::vector<Case> kinds = prober.run_the_usual_probes();
  Fit fit = fit_convention(groups_in(probes_));
  explains_the_probes_ = prober.ask_until_they_agree(fit.best, kinds) && fit.is_exact;
  if (prober.fatal) return prober.fatal;

  has_probed_ = true;
  rules_.fault = fit.fault;
  if (!rules_.is_a_guess) return std::nullopt;
  rules_.convention = fit.best.front();
  if (std::ranges::none_of(probes_, reports_a_scale)) {
    rules_.convention.keeps_nan = std::ranges::any_of(probes_, reports_a_nan_amax);
  }
  return std::nullopt;
}

std::optional<Convention> ConventionJudge::convention_of_its_kind(const CallResult& result) {
  const std::string kind = kind_of(result.spec);
  const Groups probed = groups_in(probes_, kind);
  if (probed.empty()) return std::nullopt;
  if (!fits_by_kind_.contains(kind)) fits_by_kind_[kind] = fit_convention(probed);
  Fit& fit = fits_by_kind_.at(kind);
  if (!fit.is_exact) return std::nullopt;
  for (Conventions left = fit.best; !left.empty();) {
    const Groups wrong = Expectation(quantize_result_of(result), left.front()).wrong_groups();
    if (wrong.empty()) return left.front();
    left = exact_among(std::move(left), wrong);
  }
  return std::nullopt;
}

Judgement ConventionJudge::judge(const CallResult& result) {
  Judgement judgement = judge_quantize_call(result, rules_);
  const std::string name = name_of(rules_.convention);
  if (judgement.verdict != Verdict::exact && rules_.is_a_guess && !explains_the_probes_) {
    const std::optional<Convention> own = convention_of_its_kind(result);
    if (own && judge_quantize_call(result, {*own}).verdict == Verdict::exact) {
      return {.verdict = Verdict::bounded,
              .detail = fmt::format("No one convention fits all its types and kinds of scale. Most "
                                    "follow {}, and this case {}. Check each under a domain of "
                                    "its own.\n",
                                    name, name_of(*own)),
              .warnings = quantizer_habits(quantize_result_of(result), *own)};
    }
  }
  if (judgement.verdict != Verdict::bounded) judgement.arithmetic = name;
  if (judgement.verdict != Verdict::exact) {
    judgement.detail.insert(
        0, fmt::format("Under {}, {}, ", name,
                       rules_.is_a_guess ? "which fits its probes best" : "as declared"));
  }
  if (judgement.verdict != Verdict::wrong && casts(result.spec)) {
    judgement.warnings = quantizer_habits(quantize_result_of(result), rules_.convention);
  }
  return judgement;
}

Outcome ConventionJudge::with_the_probes(const CallResult& result) {
  const auto severity = [](const Judgement& judgement) {
    if (judgement.verdict == Verdict::exact) return judgement.warnings.empty() ? 0 : 1;
    return judgement.verdict == Verdict::bounded ? 2 : 3;
  };
  const auto settings_of = [](const Case& c) {
    const std::string line = to_text(c);
    return line.substr(line.find(' ') + 1);
  };
  // These are the same numbers, in a case that can be shrunk since it answers for itself alone.
  Case own = with_settings(result.spec, "values=normal");
  own.kernel.clear();
  Outcome worst{judge(result)};
  worst.probe = settings_of(own);
  for (const Probe& probe : probes_) {
    if (worst.verdict == Verdict::wrong) break;
    Outcome one{judge(probe.result())};
    if (!probe.has_own_inputs) {
      one.probe = settings_of(probe.spec);
    } else if (one.verdict != Verdict::exact) {
      one.detail.insert(0, "On other numbers in '" + to_text(probe.spec) + "':\n");
    }
    if (severity(one) > severity(worst)) std::swap(one, worst);
    combine(worst, {.warnings = one.warnings});
  }
  return worst;
}

Outcome ConventionJudge::operator()(const CallResult& result, const Rerun& rerun) {
  const bool answers_for_probes = result.spec[kValues] == Values::revealing;
  // A declared convention needs them only to name a fault.
  if (!has_probed_ && !rules_.is_a_guess && !answers_for_probes) {
    const Judgement judgement = judge(result);
    if (judgement.verdict == Verdict::exact) return {judgement};
  }
  if (!has_probed_) {
    if (std::optional<Outcome> fatal = run_probes(rerun)) return *fatal;
  }
  return answers_for_probes ? with_the_probes(result) : Outcome{judge(result)};
}

}  // namespace fp8check::harness
