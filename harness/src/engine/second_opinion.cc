#include "engine/second_opinion.h"

#include <map>

#include "engine/tail_diagnosis.h"
#include "model/common_keys.h"

namespace fp8check::harness {
namespace {

std::string confirmed_diagnosis(const Case& failing, const Outcome& first, const CaseRunner& run) {
  constexpr int kRounds = 4;
  const auto is_proven = [](const Outcome& outcome) {
    return !outcome.diagnosis.empty() && outcome.conjecture.empty();
  };
  if (is_proven(first)) return first.diagnosis;
  if (first.failure != Failure::wrong_bits) return "";

  std::map<std::string, std::string> seen{{first.conjecture, first.diagnosis}};
  for (int64_t round = 1; round <= kRounds; ++round) {
    Case fresh = failing;
    fresh.set(kSeed, failing[kSeed] ^ (2 * round));
    std::optional<Outcome> outcome;
    // Plain numbers say more than extreme ones, if the fault shows on them.
    if (round % 2 == 1) {
      fresh.set(kPoison, failing[kPoison] == Poison::nan ? Poison::huge : Poison::nan);
      Case plain = fresh;
      plain.set(kValues, Values::normal);
      if (plain.find(kScales.name) != nullptr) plain.set(kScales, ScaleValues::random);
      outcome = run(plain);
    }
    if (!outcome) outcome = run(fresh);
    if (!outcome || outcome->failure != first.failure || outcome->diagnosis.empty()) continue;
    if (is_proven(*outcome)) return outcome->diagnosis;
    const auto [earlier, is_new] = seen.emplace(outcome->conjecture, outcome->diagnosis);
    if (!is_new) return earlier->second;
  }
  return "";
}

}  // namespace

std::string diagnose_failure(const Case& failing, const Outcome& first, const CaseRunner& run) {
  const std::string confirmed = confirmed_diagnosis(failing, first, run);
  return confirmed.empty() && first.verdict == Verdict::wrong ? diagnose_tail(failing, run)
                                                              : confirmed;
}

}  // namespace fp8check::harness
