// `fp8check list`.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "adapters/plugin.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/commands.h"
#include "ops/registry.h"

namespace fp8check::harness {
namespace {

void list_keys(const Case& defaults, const Case* less) {
  for (const auto& [key, value] : defaults.settings()) {
    if (less != nullptr && less->find(key->name) != nullptr) continue;
    std::cout << fmt::format("  {:<20}{:<11}{}\n", key->name, to_text(*key, value),
                             describe_values(*key));
  }
}

void list_operation(const Operation& operation, std::span<const Subject> subjects) {
  const Case common(operation);
  std::cout << fmt::format("\nKeys of {}, with their defaults and values\n", operation.name);
  list_keys(common, nullptr);
  Case with_own_keys = common;
  for (const Subject& subject : subjects) {
    if (subject.operation == &operation) with_own_keys.add_keys(subject.keys);
  }
  if (with_own_keys.settings().size() > common.settings().size()) {
    std::cout << " and of its kernels\n";
    list_keys(with_own_keys, &common);
  }
  std::vector<std::string> names;
  for (const TensorSpec& tensor : operation.tensors(common)) names.push_back(tensor.name);
  std::cout << fmt::format(" and its tensors\n  {}\n", fmt::join(names, ", "));
}

}  // namespace

int list_command(const std::vector<std::string>& plugins) {
  const std::vector<Subject> loaded = load_plugins(plugins, false);
  const std::vector<Subject>& subjects = loaded.empty() ? all_subjects() : loaded;
  std::cout << "Kernels (--kernel GLOB, or kernel=NAME in a case)\n";
  for (const Subject& subject : subjects) {
    std::cout << fmt::format("  {:<20}{}\n", subject.name, printable(subject.summary));
  }
  for (const Module& module : all_modules()) list_operation(*module.operation, subjects);

  std::vector<std::string_view> instructions(reference::kAllInstructions.size());
  std::ranges::transform(reference::kAllInstructions, instructions.begin(),
                         [](auto each) { return name_of(each); });
  std::cout << fmt::format(
      "\nArithmetics (--arithmetic NAME)\n"
      "  INSTRUCTION/(fast|promoteP)\n"
      "    [/splitS][/unitU|/interleaveT][/pairwise|/any-order|/atomic|/atomic-narrow]\n"
      "    [/rescale|/rescale-approx][/c-last][/scale-b-a|/scale-a-b][/unfused]\n"
      "    [/late-bias|/late-bias-bf16|/late-bias-f16][/no-saturation][/minus-zero]\n"
      "  where INSTRUCTION is one of {}\n",
      fmt::join(instructions, ", "));

  std::vector<std::string> suites;
  for (const Module& module : all_modules()) {
    for (const Benchmark& benchmark : module.benchmarks) {
      if (std::ranges::count(suites, benchmark.suite) == 0) suites.push_back(benchmark.suite);
    }
  }
  std::cout << fmt::format("\nBench suites (--suite GLOB)\n  {}\n", fmt::join(suites, ", "));
  return kExitExact;
}

}  // namespace fp8check::harness
