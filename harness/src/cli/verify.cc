// `fp8check verify`.
#include <fmt/format.h>

#include <iostream>

#include "base/errors.h"
#include "base/text.h"
#include "cli/commands.h"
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

}  // namespace

int verify_command(const VerifyOptions& options) {
  if (options.arithmetic == "") throw InputError("--arithmetic needs a name");
  Safetensors file;
  StoredResult stored;
  try {
    file = read_safetensors(options.file);
    stored = read_stored_result(file, options.arithmetic.value_or(""));
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot read {}: {}", options.file, error.what()));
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
  std::cout << judgement.detail;
  if (judgement.verdict == Verdict::wrong) {
    std::cout << "wrong\n";
    return kExitWrong;
  }
  std::cout << (options.accept_bounded ? "bounded, and accepted\n"
                                       : "bounded: not a pass without --accept bounded\n");
  return options.accept_bounded ? kExitExact : kExitBounded;
}

}  // namespace fp8check::harness
