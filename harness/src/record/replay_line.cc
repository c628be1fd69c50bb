#include "record/replay_line.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "fp8check/emulator/machine.h"

namespace fp8check::harness {
namespace {

std::string shell_word(std::string_view text) {
  const auto is_letter = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  if (!text.empty() && std::ranges::all_of(text, is_letter)) return std::string(text);
  std::string word = "'";
  for (const char letter : printable(text))
    word += letter == '\'' ? R"('\'')" : std::string(1, letter == '\n' ? ' ' : letter);
  return word + "'";
}

}  // namespace

std::string replay_line(const Machine& machine, std::string_view line) {
  const std::string device = machine.is_gpu ? "cuda"
                             : machine.architecture == emulator::Config().architecture
                                 ? "cpu"
                                 : fmt::format("cpu --arch sm_{}", machine.architecture);
  return fmt::format("fp8check replay --device {} {}", device, shell_word(line));
}

std::string replay_line(const Machine& machine, std::string_view line, const Entry& entry) {
  if (!entry.replay.empty()) return printable(entry.replay);
  const std::string plugin = entry.plugin.empty() ? "" : " --plugin " + shell_word(entry.plugin);
  const char* const strict = entry.failure == name_of(Failure::warning) ? " --strict" : "";
  if (entry.sanitizer.empty()) return replay_line(machine, line) + plugin + strict;
  return fmt::format("fp8check sanitize --tool {} {}{}{}", shell_word(entry.sanitizer),
                     shell_word(line), plugin.empty() ? "" : " --", plugin);
}

std::string replay_line(const Record& record, const Entry& entry) {
  return replay_line(record.machine_for(entry), entry.smallest_line(), entry);
}

}  // namespace fp8check::harness
