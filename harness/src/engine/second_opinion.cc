#include "engine/second_opinion.h"

#include <algorithm>

#include "engine/tail_diagnosis.h"
#include "model/common_keys.h"
#include "model/generate.h"

namespace fp8check::harness {
namespace {

/// Cases like the failing one, the most telling first. Plain numbers say more than extreme ones, and
/// a wide output shows the last bits of each sum, if the fault shows there at all.
std::vector<Case> retrials_of(const Case& failing, int64_t round) {
  Case fresh = failing;
  fresh.set(kSeed, failing[kSeed] ^ (2 * round));
  if (round % 2 == 0) return {fresh};

  fresh.set(kPoison, failing[kPoison] == Poison::nan ? Poison::huge : Poison::nan);
  Case plain = fresh;
  plain.set(kValues, Values::normal);
  if (plain.find(kScales.name) != nullptr) plain.set(kScales, ScaleValues::random);
  std::vector<Case> retrials{plain, fresh};
  for (const std::string_view name : {"out.type", "grad.type"}) {
    const KeyName<Type> key{name};
    // Not before the last rounds, since only a narrow output shows the faults of its cast.
    if (round == 1 || plain.find(name) == nullptr || plain[key] == Type::f32) continue;
    plain.set(key, Type::f32);
    if (!objection_to(plain)) retrials.insert(retrials.begin(), plain);
  }
  return retrials;
}

std::string confirmed_diagnosis(const Case& failing, const Outcome& first, const CaseRunner& run) {
  constexpr int kRounds = 6;
  const auto is_proven = [](const Outcome& outcome) {
    return !outcome.diagnosis.empty() && outcome.conjecture.empty();
  };
  if (is_proven(first)) return first.diagnosis;
  if (first.failure != Failure::wrong_bits) return "";

  std::vector<Judgement> guesses;
  if (!first.diagnosis.empty()) guesses.push_back(first);
  for (int64_t round = 1; round <= kRounds; ++round) {
    std::optional<Outcome> outcome;
    for (const Case& retrial : retrials_of(failing, round)) {
      outcome = run(retrial);
      if (outcome && outcome->failure == first.failure) break;
    }
    if (!outcome || outcome->failure != first.failure || outcome->diagnosis.empty()) continue;
    if (is_proven(*outcome)) return outcome->diagnosis;
    guesses.push_back(*outcome);
    // It must lead all other guesses together by two.
    const auto votes = std::ranges::count(guesses, outcome->conjecture, &Judgement::conjecture);
    if (2 * votes >= std::ssize(guesses) + 2)
      return std::ranges::find(guesses, outcome->conjecture, &Judgement::conjecture)->diagnosis;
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
