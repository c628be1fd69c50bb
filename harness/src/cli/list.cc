// `fp8check list`.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "adapters/plugin.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/commands.h"
#include "model/key.h"
#include "model/subject.h"
#include "ops/shared/benchmarks.h"

namespace fp8check::harness {

int list_command(const std::vector<std::string>& plugins) {
  const std::vector<Subject> loaded = load_plugins(plugins);
  std::cout << "Kernels (--kernel GLOB, or kernel=NAME in a case)\n";
  for (const Subject& subject : loaded.empty() ? all_subjects() : loaded) {
    std::cout << fmt::format("  {:<20}{}\n", subject.name, printable(subject.summary));
  }

  for (const Operation operation : kOperations) {
    std::cout << fmt::format("\nKeys of a{} {} case, with their defaults and values\n",
                             operation == Operation::amax ? "n" : "", name_of(operation));
    for (const Key& key : keys_of(operation)) {
      const int64_t usual = key.get(Case::defaults(operation));
      std::cout << fmt::format(
          "  {:<20}{:<11}{}\n", key.name,
          key.choices.empty() ? std::to_string(usual) : std::string(key.choices.at(usual)),
          describe_values(key));
    }
  }

  std::vector<std::string_view> instructions(reference::kAllInstructions.size());
  std::ranges::transform(reference::kAllInstructions, instructions.begin(),
                         [](auto each) { return name_of(each); });
  std::cout << fmt::format(
      "\nArithmetics (--arithmetic NAME)\n"
      "  "
      "INSTRUCTION/(fast|promoteP)[/splitS][/unitU][/scale-b-a|/scale-a-b][/unfused][/minus-zero]\n"
      "  where INSTRUCTION is one of {}\n",
      fmt::join(instructions, ", "));

  std::vector<std::string> suites;
  for (const Race& race : standard_races()) {
    if (suites.empty() || suites.back() != race.suite) suites.push_back(race.suite);
  }
  std::cout << fmt::format("\nBench suites (--suite GLOB)\n  {}\n", fmt::join(suites, ", "));
  return kExitExact;
}

}  // namespace fp8check::harness
