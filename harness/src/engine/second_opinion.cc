#include "engine/second_opinion.h"

#include <algorithm>

#include "engine/tail_diagnosis.h"
#include "model/common_keys.h"
#include "model/generate.h"

namespace fp8check::harness {
namespace {

/// The same data and alignments, without the vast padding that takes offsets past 2^31.
Case with_short_pitches(Case c) {
  constexpr int64_t kVast = 1 << 16;
  constexpr int64_t kAlignment = 256;
  for (const auto& [key, length] : line_lengths(c)) {
    const int64_t ld = c.number(key);
    if (ld > length + kVast) c.set_number(key, round_up(length + 1, kAlignment) + ld % kAlignment);
  }
  return c;
}

bool has_offsets_past_32_bits(const Case& c) {
  return std::ranges::any_of(c.operation().tensors(c), [&](const TensorSpec& tensor) {
    const Placement place = placement_of(tensor, c);
    const int64_t lines = place.layout == Layout::row ? tensor.rows() : tensor.cols();
    return tensor.is_present && static_cast<double>(place.ld) * static_cast<double>(lines - 1) *
                                        bytes_of(carrier_of(tensor.type)) >=
                                    0x1p31;
  });
}

/// Cases like the failing one, the most telling first. Plain numbers say more than extreme ones,
/// and a wide output shows the last bits of each sum, if the fault shows there at all.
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
    if (!outcome || outcome->failure != first.failure) continue;
    if (is_proven(*outcome)) return outcome->diagnosis;
    // Plain numbers that fail for no such cause speak against it. Others may only hide it.
    if (outcome->diagnosis.empty() && round % 2 == 0) continue;
    guesses.push_back(*outcome);
    if (outcome->diagnosis.empty()) continue;
    // It must lead all other guesses together by two.
    const auto votes = std::ranges::count(guesses, outcome->conjecture, &Judgement::conjecture);
    if (2 * votes >= std::ssize(guesses) + 2)
      return std::ranges::find(guesses, outcome->conjecture, &Judgement::conjecture)->diagnosis;
  }
  return "";
}

}  // namespace

std::string diagnose_failure(const Case& failing, const Outcome& first, const CaseRunner& run) {
  const Case compact = with_short_pitches(failing);
  if (first.verdict == Verdict::wrong && has_offsets_past_32_bits(failing) &&
      !has_offsets_past_32_bits(compact)) {
    const std::optional<Outcome> outcome = run(compact);
    if (outcome && outcome->verdict == Verdict::exact)
      return "An offset overflows 32 bits: the same data passes with shorter strides.";
    // Vast padding holds no poison, so the compact case says more.
    if (outcome && outcome->failure == first.failure)
      return diagnose_failure(compact, *outcome, run);
  }
  const std::string confirmed = confirmed_diagnosis(failing, first, run);
  return confirmed.empty() && first.verdict == Verdict::wrong ? diagnose_tail(failing, run)
                                                              : confirmed;
}

bool agree_on_groups(std::string first, std::string second) {
  for (std::string* text : {&first, &second})
    std::erase_if(*text, [](char c) { return c >= '0' && c <= '9'; });
  return first == second && first.find(" of group ") != std::string::npos;
}

}  // namespace fp8check::harness
