#include "engine/discovery.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "engine/compile_ahead.h"

namespace fp8check::harness {
namespace {

class Interview {
 public:
  Interview(const Subject& subject, Executor& executor)
      : subject_(subject),
        executor_(executor),
        questions_(subject.operation->interface.questions),
        plain_(with_settings(subject.default_case(), questions_.start)),
        accepted_(plain_) {
    for (const auto& [key, value] : accepted_.settings()) {
      // A function that names an optional tensor is always given one.
      for (int64_t choice = 0; choice < std::ssize(key->choices); ++choice) {
        if (subject.domain->excludes(key->name, plain_.number(key->name)))
          plain_.set_number(key->name, choice);
      }
    }
  }

  [[nodiscard]] const std::optional<Finished>& failure() const { return failure_; }

  std::string find_domain() {
    const Case start = plain_;
    if (!find_an_accepted_case()) {
      plain_ = start;
      questions_.variants = questions_.rare_variants;
      asks_rare_variants_ = true;
      if (!find_an_accepted_case()) return "";
    }
    if (compiles_) {
      Interview rehearsal = *this;
      rehearsal.unasked_.emplace();
      rehearsal.ask_the_rest();
      compile_ahead(*rehearsal.unasked_, subject_, executor_);
    }
    ask_the_rest();
    return failure_ ? "" : fmt::format("{}", fmt::join(terms_, " "));
  }

 private:
  void ask_the_rest() {
    ask_about_choices();
    ask_about_sizes();
    ask_about_placements();
    ask_past_further_terms();
    ask_about_variants();
  }

  bool takes(Case c) {
    if (failure_ || objection_to(c)) return false;
    c.kernel = subject_.name;
    if (unasked_) {
      unasked_->push_back(c);
      return true;
    }
    const auto [answer, is_new] = answers_.try_emplace(to_text(c));
    if (is_new) {
      const Finished finished = executor_.run({0, &subject_, c});
      // A rare variant can be shrunk and diagnosed only inside the domain that is being found.
      const bool must_stop = !asks_rare_variants_ || finished.outcome.device_lost;
      if (finished.outcome.verdict == Verdict::wrong && must_stop) failure_ = finished;
      compiles_ |= finished.outcome.jit.compiles;
      answer->second = finished.outcome.verdict != Verdict::refused;
    }
    return answer->second && !failure_;
  }

  bool takes(Case c, const std::string& key, int64_t number) {
    c.set_number(key, number);
    return takes(c);
  }

  /// The first step from `start` that it takes, or zero.
  int64_t first_step(const Case& c, const std::string& key, int64_t start,
                     std::initializer_list<int64_t> steps) {
    const auto* const found =
        std::ranges::find_if(steps, [&](int64_t step) { return takes(c, key, start + step); });
    return found != steps.end() ? *found : 0;
  }

  /// Those of its values that the kernel may be asked for at all.
  [[nodiscard]] std::vector<std::string> offered(const Questions::Choice& choice) const {
    std::vector<std::string> values = choice.values;
    std::erase_if(values, [&](const std::string& value) {
      return subject_.domain->excludes(choice.key, parse_number(*plain_.find(choice.key), value));
    });
    return values;
  }

  /// The settings of each way to lay out the case's matrices of scales. The first is the usual one.
  [[nodiscard]] std::vector<std::string> scale_layouts(const Case& c) const {
    std::vector<std::string> all{""};
    for (const TensorSpec& tensor : subject_.operation->tensors(c)) {
      const bool is_matrix = tensor.scales && tensor.scales->cols != ScaleSpec::kAll;
      const std::string key = tensor.key("layout");
      if (!tensor.is_present || !is_matrix || !tensor.freedom.layout ||
          subject_.domain->excludes(key, static_cast<int64_t>(Layout::col)) ||
          all.front().find(" " + key) != std::string::npos) {
        continue;
      }
      std::vector<std::string> longer;
      for (const char* layout : {"row", "col"}) {
        for (const std::string& so_far : all)
          longer.push_back(fmt::format("{} {}={}", so_far, key, layout));
      }
      all = longer;
    }
    return all;
  }

  bool find_an_accepted_case() {
    std::vector<Case> starts{plain_};
    for (size_t i = 0; i < std::min<size_t>(2, questions_.choices.size()); ++i) {
      const Questions::Choice& choice = questions_.choices[i];
      std::vector<Case> varied;
      for (const Case& start : starts) {
        for (const std::string& value : offered(choice)) {
          varied.push_back(with_settings(start, choice.key + "=" + value));
        }
      }
      starts = varied;
    }
    for (const Case& start : starts) {
      for (const Questions::Variant& variant : questions_.variants) {
        plain_ = start;
        const Case c = with_settings(start, variant.settings);
        for (const std::string& layouts : scale_layouts(c)) {
          accepted_ = with_settings(c, layouts);
          if (takes(accepted_)) return true;
        }
      }
    }
    return false;
  }

  void ask_about_choices() {
    for (const Questions::Choice& choice : questions_.choices) {
      std::vector<std::string> taken;
      for (const std::string& value : offered(choice)) {
        const Case c = with_settings(accepted_, choice.key + "=" + value);
        // What makes no sense beside this variant is left to the cases of the others.
        const bool is_unsound = objection_to(c).has_value();
        if (is_unsound || takes(c)) taken.push_back(value);
        if (!is_unsound && takes(c)) also_accepted_.push_back(c);
      }
      if (taken != offered(choice)) add_term("{}={}", choice.key, fmt::join(taken, ","));
    }
  }

  void ask_about_sizes() {
    for (const auto& [key, value] : accepted_.settings()) {
      if (key->role != Key::Role::size || key->kind != Key::Kind::number) continue;
      const int64_t step = first_step(accepted_, key->name, value.front(), {1, 4, 16, 32, 64, 128});
      if (step != 1) add_term("{}%{}", key->name, step != 0 ? step : value.front());
      if (key->min == 0 && !takes(accepted_, key->name, 0)) add_term("{}>=1", key->name);
    }
  }

  /// They keep one variant from being taken for another, which cannot happen to a kernel that has
  /// only one, or is told which it is given.
  void ask_past_further_terms() {
    std::vector<std::pair<Questions::Variant*, Case>> taken;
    for (Questions::Variant& variant : questions_.variants) {
      const Case c = with_settings(plain_, variant.settings);
      const std::vector<std::string> all = scale_layouts(c);
      const auto layouts = std::ranges::find_if(
          all, [&](const std::string& each) { return takes(with_settings(c, each)); });
      if (layouts != all.end()) taken.emplace_back(&variant, with_settings(c, *layouts));
    }
    if (taken.size() != 1 && !subject_.is_told_scaling) return;
    for (const auto& each : taken) {
      const auto is_needless = [&](const Domain::Term& term) {
        return term.kind == Domain::Term::Kind::at_least &&
               takes(each.second, term.key->name, term.values.front() - 1);
      };
      std::string& terms = each.first->further_terms;
      if (std::ranges::all_of(parse_terms(each.second, terms).front(), is_needless)) terms.clear();
    }
  }

  /// Each key is tried on the first accepted case that has its tensor.
  void ask_about_placements() {
    std::set<std::string> asked;
    const auto ask = [&](const Case& c, const std::string& key, int64_t dense) {
      if (c.find(key) == nullptr || subject_.domain->excludes(key, dense + 1) ||
          !asked.insert(key).second) {
        return;
      }
      const int64_t step = first_step(c, key, dense, {1, 16});
      if (step == 0) add_term("{}={}", key, c.number(key));
      if (step > 1) add_term("{}%{}", key, step);
    };
    also_accepted_.insert(also_accepted_.begin(), accepted_);
    for (const Case& c : also_accepted_) {
      for (const TensorSpec& tensor : subject_.operation->tensors(c)) {
        if (!tensor.is_present) continue;
        ask(c, tensor.key("ld"), tensor.line_length(placement_of(tensor, c).layout));
        ask(c, tensor.key("stride"), 1);
        ask(c, tensor.key("gap"), 0);
        ask(c, tensor.key("offset"), 0);
      }
    }
  }

  /// Only a variant with block scales has lines of them to pad.
  std::string terms_on_padding(const Case& variant) {
    std::string terms;
    for (const TensorSpec& tensor : subject_.operation->tensors(variant)) {
      if (!tensor.freedom.pad || tensor.access != Access::input || tensor.cols() == 1) continue;
      const std::string key = tensor.key("pad");
      if (!takes(with_settings(variant, key + "=3"))) terms += " " + key + "=0";
    }
    return terms;
  }

  void ask_about_variants() {
    std::vector<std::string> taken;
    for (const Questions::Variant& variant : questions_.variants) {
      if (variant.settings.empty()) continue;
      const Case c = with_settings(plain_, variant.settings);
      const std::vector<std::string> all = scale_layouts(c);
      std::vector<std::string> layouts;
      std::ranges::copy_if(all, back_inserter(layouts),
                           [&](const std::string& each) { return takes(with_settings(c, each)); });
      if (layouts == all) layouts = {""};
      for (const std::string& each : layouts) {
        taken.push_back(variant.settings + each + (variant.further_terms.empty() ? "" : " ") +
                        variant.further_terms + terms_on_padding(with_settings(c, each)));
      }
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
  Questions questions_;
  Case plain_;  ///< The accepted case, less the settings of its variant.
  Case accepted_;
  std::vector<Case> also_accepted_;
  bool compiles_ = false;
  bool asks_rare_variants_ = false;
  /// If it is set, questions are only collected here, as though each answer were yes.
  std::optional<std::vector<Case>> unasked_;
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
