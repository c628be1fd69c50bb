// `fp8check verify`.
#include <fmt/format.h>

#include <iostream>

#include "base/clock.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/commands.h"
#include "judge/heartbeat.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

/// A later operation is asked first, since its files may have all that an earlier one's do.
StoredResult read_stored_result(const Safetensors& file, const std::string& held_to) {
  for (auto module = all_modules().rbegin(); module != all_modules().rend(); ++module) {
    const auto& read = module->operation->read_result;
    if (auto stored = read ? read(file, held_to) : std::nullopt) return *stored;
  }
  throw InputError("its tensors are those of no operation");
}

Readings readings_in(const VerifyOptions& options) {
  using enum Reading::Kind;
  Readings readings;
  for (const auto& [kind, words] : {std::pair(rename, &options.renames),
                                    {dtype, &options.dtypes},
                                    {transpose, &options.transposed},
                                    {reciprocal, &options.reciprocals}}) {
    for (const std::string& word : *words) readings.push_back(Reading::parse(kind, word));
  }
  return readings;
}

/// Tells someone who waits how far the judge is, on the error stream.
class Progress {
 public:
  Progress() {
    progress_listener = [next = Clock::now() + kEvery](std::string_view stage, int64_t done,
                                                       int64_t total) mutable {
      if (Clock::now() < next) return;
      next = Clock::now() + kEvery;
      std::cerr << fmt::format("  {}: {}%\n", stage, 100 * done / total);
    };
  }
  ~Progress() { progress_listener = nullptr; }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

 private:
  static constexpr std::chrono::seconds kEvery{2};
};

/// A line on a reading of the file that does better than `so_far`, if there is one.
std::string better_reading(const Safetensors& file, const std::string& held_to, Verdict so_far) {
  // The better the verdict and the fewer the changes, the less.
  const auto rank = [](Verdict verdict, size_t changes) {
    return std::pair(verdict == Verdict::exact ? 0 : verdict == Verdict::bounded ? 1 : 2, changes);
  };
  auto to_beat = rank(so_far, 0);
  std::optional<std::pair<Readings, Safetensors>> best;
  const auto visit = [&](const Readings& readings, const Safetensors& reread) {
    if (readings.empty() || rank(Verdict::exact, readings.size()) >= to_beat) return;
    try {
      const StoredResult stored = read_stored_result(reread, "");
      const auto found = rank(stored.glance ? stored.glance() : Verdict::wrong, readings.size());
      if (found >= to_beat) return;
      to_beat = found;
      best = {readings, reread};
    } catch (const InputError&) {
      // Most readings give shapes that do not agree.
    }
  };
  for (const Module& module : all_modules()) {
    if (module.operation->for_each_reading) module.operation->for_each_reading(file, visit);
  }
  if (!best) return "";
  const Judgement judgement = read_stored_result(best->second, held_to).judge();
  if (rank(judgement.verdict, 1) >= rank(so_far, 0)) return "";
  return fmt::format(
      "Another reading is {}: {}. To select it, pass {}\n",
      judgement.verdict == Verdict::exact ? "exact, under " + judgement.arithmetic : "bounded",
      describe(best->first), flags_for(best->first));
}

}  // namespace

int verify_command(const VerifyOptions& options) {
  if (options.arithmetic == "") throw InputError("--arithmetic needs a name");
  const std::string held_to = options.arithmetic.value_or("");
  const Readings readings = readings_in(options);
  const Progress progress;
  Safetensors file;
  StoredResult stored;
  bool is_open = false;
  try {
    file = read_safetensors(options.file);
    for (const Reading& reading : readings) reading.apply_to(file);
    is_open = true;
    stored = read_stored_result(file, held_to);
  } catch (const InputError& error) {
    const std::string advice = is_open ? better_reading(file, held_to, Verdict::wrong) : "";
    throw InputError(fmt::format("cannot read {}: {}{}", options.file, error.what(),
                                 advice.empty() ? "" : "\n" + advice.substr(0, advice.size() - 1)));
  }

  std::cout << stored.description;
  for (const std::string& name : stored.ignored)
    std::cout << "ignoring tensor " << in_quotes(name) << "\n";
  std::cout.flush();
  Judgement judgement = stored.judge();
  if (!options.strict || !fail_on_warnings(judgement)) {
    for (const Warning& warning : judgement.warnings)
      std::cout << fmt::format("warning: {}. For example, {}\n", warning.habit, warning.example);
  }
  if (judgement.verdict == Verdict::exact) {
    std::cout << fmt::format("exact: all {} elements, under {}\n", stored.elements,
                             judgement.arithmetic);
    return kExitExact;
  }
  std::cout << judgement.detail << std::flush;
  const bool may_be_misread = stored.glance && judgement.warnings.empty();
  const std::string advice = may_be_misread ? better_reading(file, held_to, judgement.verdict) : "";
  // What is wrong with the reading is no fault of the kernel's.
  std::cout << (advice.empty() && !judgement.diagnosis.empty()
                    ? "Diagnosis: " + judgement.diagnosis + "\n"
                    : advice);
  if (judgement.verdict == Verdict::wrong) {
    std::cout << "wrong\n";
    return kExitWrong;
  }
  const bool is_accepted = options.accept_bounded || stored.has_no_single_answer;
  std::cout << (is_accepted ? "bounded, and accepted\n"
                            : "bounded: not a pass without --accept bounded\n");
  return is_accepted ? kExitExact : kExitBounded;
}

}  // namespace fp8check::harness
