#include "files/case_file.h"

#include <fmt/core.h>

#include "errors.h"
#include "files/text.h"

namespace fp8check::harness {
namespace {

constexpr size_t kMaxFileBytes = size_t{64} << 20;
constexpr size_t kMaxCases = 1'000'000;

/// Cases are ASCII, so nothing else in UTF-16 has to survive but the no-break space.
std::string from_utf16(std::string_view bytes, bool little_endian) {
  std::string text;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const auto low = static_cast<uint8_t>(bytes[little_endian ? i : i + 1]);
    const bool latin = bytes[little_endian ? i + 1 : i] == 0;
    text += latin && low < 0x80 ? static_cast<char>(low) : latin && low == 0xA0 ? ' ' : '?';
  }
  return text;
}

/// Plain text with \n line ends, without the marks that editors and copying from a page leave.
std::string normalised(std::string text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    text = from_utf16(std::string_view(text).substr(2), text.front() == '\xFF');
  }
  constexpr std::array<std::pair<std::string_view, char>, 4> kReplacements{
      {{"\r\n", '\n'}, {"\r", '\n'}, {"\xEF\xBB\xBF", ' '}, {"\xC2\xA0", ' '}}};
  std::string plain;
  for (std::string_view rest = text; !rest.empty();) {
    std::pair<std::string_view, char> step{rest.substr(0, 1), rest.front()};
    for (const auto& replacement : kReplacements) {
      if (!rest.starts_with(replacement.first)) continue;
      step = replacement;
      break;
    }
    plain += step.second;
    rest.remove_prefix(step.first.size());
  }
  return plain;
}

}  // namespace

std::vector<Case> read_case_file(const std::filesystem::path& path) {
  const std::string text = normalised(read_file(path, kMaxFileBytes));
  std::vector<Case> cases;
  size_t number = 1;
  for (size_t start = 0; start < text.size(); ++number) {
    const size_t end = std::min(text.find('\n', start), text.size());
    std::string_view line = std::string_view(text).substr(start, end - start);
    line = line.substr(0, line.find('#'));
    start = end + 1;
    if (line.find_first_not_of(" \t\f\v") == std::string_view::npos) continue;
    try {
      if (cases.size() == kMaxCases) throw InputError("a file may hold a million cases at most");
      cases.push_back(parse_case(line));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", path.string(), number, error.what()));
    }
  }
  if (cases.empty()) throw InputError(fmt::format("{} holds no cases", path.string()));
  return cases;
}

std::vector<Case> read_cases(const std::string& argument) {
  std::error_code error;
  const bool looks_like_a_path =
      argument.find('=') == std::string::npos && argument.find_first_of("./") != std::string::npos;
  if (looks_like_a_path || std::filesystem::exists(argument, error))
    return read_case_file(argument);
  const std::string line = normalised(argument);
  return {parse_case(std::string_view(line).substr(0, line.find('#')))};
}

}  // namespace fp8check::harness
