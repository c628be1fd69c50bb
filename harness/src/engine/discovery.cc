#include "engine/discovery.h"

#include <fmt/format.h>

#include <algorithm>

namespace fp8check::harness {
namespace {

class Interview {
 public:
  Interview(const Subject& subject, Executor& executor)
      : subject_(subject),
        executor_(executor),
        questions_(subject.operation->interface.questions),
        plain_(with_settings(subject.default_case(), questions_.start)),
        accepted_(plain_) {}

  [[nodiscard]] const std::optional<Finished>& failure() const { return failure_; }

  std::string find_domain() {
    if (!find_an_accepted_case()) return "";
    ask_about_choices();
    ask_about_sizes();
    ask_about_placements();
    ask_about_variants();
    return failure_ ? "" : fmt::format("{}", fmt::join(terms_, " "));
  }

 private:
  bool takes(Case c) {
    if (failure_ || objection_to(c)) return false;
    c.kernel = subject_.name;
    const auto [answer, is_new] = answers_.try_emplace(to_text(c));
    if (is_new) {
      const Finished finished = executor_.run({0, &subject_, c});
      if (finished.outcome.verdict == Verdict::wrong) failure_ = finished;
      answer->second = finished.outcome.verdict != Verdict::refused;
    }
    return answer->second && !failure_;
  }

  bool takes(const std::string& key, int64_t number) {
    Case c = accepted_;
    c.set_number(key, number);
    return takes(c);
  }

  /// The first step from `start` that it takes, or zero.
  int64_t first_step(const std::string& key, int64_t start, std::initializer_list<int64_t> steps) {
    const auto* const found =
        std::ranges::find_if(steps, [&](int64_t step) { return takes(key, start + step); });
    return found != steps.end() ? *found : 0;
  }

  bool find_an_accepted_case() {
    std::vector<Case> starts{plain_};
    for (size_t i = 0; i < std::min<size_t>(2, questions_.choices.size()); ++i) {
      const Questions::Choice& choice = questions_.choices[i];
      std::vector<Case> varied;
      for (const Case& start : starts) {
        for (const std::string& value : choice.values) {
          varied.push_back(with_settings(start, choice.key + "=" + value));
        }
      }
      starts = varied;
    }
    for (const Case& start : starts) {
      for (const Questions::Variant& variant : questions_.variants) {
        plain_ = start;
        accepted_ = with_settings(start, variant.settings);
        if (takes(accepted_)) return true;
      }
    }
    return false;
  }

  void ask_about_choices() {
    for (const Questions::Choice& choice : questions_.choices) {
      std::vector<std::string> taken;
      std::ranges::copy_if(choice.values, back_inserter(taken), [&](const std::string& value) {
        return takes(with_settings(accepted_, choice.key + "=" + value));
      });
      if (taken != choice.values) add_term("{}={}", choice.key, fmt::join(taken, ","));
    }
  }

  void ask_about_sizes() {
    for (const auto& [key, value] : accepted_.settings()) {
      if (key->role != Key::Role::size || key->kind != Key::Kind::number) continue;
      const int64_t step = first_step(key->name, value.front(), {1, 4, 16, 32, 64, 128});
      if (step != 1) add_term("{}%{}", key->name, step != 0 ? step : value.front());
      if (key->min == 0 && !takes(key->name, 0)) add_term("{}>=1", key->name);
    }
  }

  void ask_about_placements() {
    const auto ask = [&](const std::string& key, int64_t dense) {
      if (accepted_.find(key) == nullptr || subject_.domain->excludes(key, dense + 1)) return;
      const int64_t step = first_step(key, dense, {1, 16});
      if (step == 0) add_term("{}=0", key);
      if (step > 1) add_term("{}%{}", key, step);
    };
    for (const TensorSpec& tensor : subject_.operation->tensors(accepted_)) {
      if (!tensor.is_present || !tensor.freedom.ld) continue;
      ask(tensor.key("ld"), tensor.line_length(placement_of(tensor, accepted_).layout));
      ask(tensor.key("gap"), 0);
      ask(tensor.key("offset"), 0);
    }
  }

  void ask_about_variants() {
    std::vector<std::string> taken;
    for (const Questions::Variant& variant : questions_.variants) {
      if (variant.settings.empty() || !takes(with_settings(plain_, variant.settings))) continue;
      taken.push_back(variant.settings + (variant.further_terms.empty() ? "" : " ") +
                      variant.further_terms);
    }
    if (taken.size() == 1) terms_.push_back(taken.front());
    if (taken.size() > 1) add_term("({})", fmt::join(taken, " | "));
  }

  template <class... Arguments>
  void add_term(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    terms_.push_back(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  const Subject& subject_;
  Executor& executor_;
  const Questions& questions_;
  Case plain_;  ///< The accepted case, less the settings of its variant.
  Case accepted_;
  std::map<std::string, bool> answers_;
  std::vector<std::string> terms_;
  std::optional<Finished> failure_;
};

}  // namespace

Discovery discover_domain(const Subject& subject, Executor& executor) {
  Interview interview(subject, executor);
  const std::string domain = interview.find_domain();
  if (!interview.failure()) return {subject.with_domain(domain), domain};
  Discovery discovery{subject, "", interview.failure()};
  discovery.subject.probes.insert(discovery.subject.probes.begin(), discovery.failure->job.spec);
  return discovery;
}

}  // namespace fp8check::harness
