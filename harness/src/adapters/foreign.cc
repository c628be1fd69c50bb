#include "adapters/foreign.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "base/errors.h"
#include "base/text.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

constexpr size_t kMaxNameLength = 64;
constexpr size_t kMaxKeysLength = 2048;

/// Such words go into case lines and file names.
bool is_plain_word(std::string_view word, std::string_view marks) {
  const auto is_plain = [&](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') ||
           marks.find(letter) != std::string_view::npos;
  };
  return !word.empty() && word.size() <= kMaxNameLength && std::ranges::all_of(word, is_plain);
}

KeyPtr parse_own_key(const std::string& word) {
  const size_t equals = std::min(word.find('='), word.size() - 1);
  const std::string name = word.substr(0, equals);
  const std::vector<std::string> choices = split_at(',', word.substr(equals + 1));
  const auto is_plain = [](const std::string& part) { return is_plain_word(part, "_-."); };
  if (!is_plain(name) || !std::ranges::all_of(choices, is_plain) ||
      std::set(choices.begin(), choices.end()).size() != choices.size()) {
    throw InputError(
        fmt::format("the key {} is not name=a,b with different choices, each word 1 to 64 of a-z, "
                    "0-9, _, - and .",
                    in_quotes(word)));
  }
  return choice_key(KeyName<int64_t>{name}, choices)
      .drawn([last = std::ssize(choices) - 1](const Case& /*c*/, Random& random) {
        return random.between(0, last);
      });
}

}  // namespace

Keys parse_own_keys(const Operation& operation, std::string_view text) {
  if (text.size() > kMaxKeysLength) {
    throw InputError(fmt::format("its keys are longer than the limit of {} bytes", kMaxKeysLength));
  }
  Case so_far(operation);
  Keys keys;
  std::istringstream words{std::string(text)};
  for (std::string word; words >> word;) {
    const std::string& name = keys.emplace_back(parse_own_key(word))->name;
    if (so_far.find(name) != nullptr || name == "kernel" || name == "sanitizer") {
      throw InputError(fmt::format("a {} case has a key {} already", operation.name, name));
    }
    so_far.add_keys(keys);
  }
  return keys;
}

Subject foreign_subject(const Foreign& kernel) {
  if (!is_plain_word(kernel.name, "_-")) {
    throw InputError(fmt::format("the kernel's name {} is not 1 to 64 of a-z, 0-9, _ and -",
                                 in_quotes(kernel.name)));
  }
  const Operation& operation = *kernel.operation;
  const std::string declared = kernel.domain.value_or("");
  Subject subject{.name = kernel.name,
                  .summary = fmt::format("{}: {}", operation.name, declared),
                  .operation = &operation,
                  .keys = kernel.keys,
                  .runs_on = [needs_gpu = !kernel.on_host && !kernel.is_interpreted](
                                 const DeviceInfo& device) { return device.is_gpu == needs_gpu; },
                  .is_peer = true,
                  .is_told_scaling = std::ranges::count(kernel.parameters, "scaling") > 0,
                  .is_interpreted = kernel.is_interpreted};
  const bool is_declared = kernel.domain && !kernel.domain_was_found;
  const std::string usual = kernel.usual + " " + (is_declared ? operation.interface.implied : "");
  // A domain from release 0.1 may name the keys of our own kernels.
  const auto domain = std::make_shared<const Domain>(
      subject.default_case(), declared, usual, keys_of_our_subjects(operation), kernel.withheld);
  subject.domain = domain;
  subject.compile = kernel.compile;
  subject.hints = {operation.interface.edges,
                   [domain](Case& c, Random& random) { domain->steer(c, random); }};
  subject.prepare = [domain, prepare = kernel.prepare](const Call& call) {
    const std::string terms = domain->interface_terms_broken_by(call.spec);
    if (terms.empty()) return prepare(call, domain->terms_broken_by(call.spec).empty());
    return Prepared::ending_with(LaunchStatus::refused("the interface has only " + terms));
  };
  subject.probes = operation.interface.probes(*domain);
  if (const ProbingJudge judge = operation.interface.make_judge(domain, kernel.held_to)) {
    subject.judge = [judge, parameters = kernel.parameters](CallResult result, const Rerun& rerun) {
      result.parameters = parameters;
      return judge(result, rerun);
    };
  }
  if (!kernel.domain) {
    subject.with_domain = [kernel](const std::string& found) {
      Foreign confined = kernel;
      // It promised nothing, so it owes nothing outside.
      confined.domain = found + " unchecked";
      confined.domain_was_found = true;
      return foreign_subject(confined);
    };
  }
  return subject;
}

}  // namespace fp8check::harness
