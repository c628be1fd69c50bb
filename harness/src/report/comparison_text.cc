#include "report/comparison_text.h"

#include <fmt/core.h>

#include "base/text.h"
#include "report/escape.h"
#include "report/summary.h"

namespace fp8check::harness {
namespace {

std::string verdict_of(const Comparison& comparison) {
  std::string text = comparison.has_regression() ? "regression" : "no regression";
  const char* separator = ": ";
  for (const Changes& kind : comparison.changes) {
    if (kind.is_regression != comparison.has_regression()) break;
    text += fmt::format("{}{} ({})", separator, kind.heading, kind.count);
    separator = ", ";
  }
  return text;
}

std::string extent_of(const Comparison& comparison) {
  return fmt::format("{} and {} in both, {} added", counted(comparison.common_cases, "case"),
                     counted(comparison.common_benchmarks, "benchmark"),
                     counted(comparison.added_cases, "case"));
}

/// The examples, and a count of those past `most`.
std::string list_of(const Changes& kind, size_t most, size_t longest) {
  std::string text;
  const size_t shown = std::min(most, kind.examples.size());
  for (size_t i = 0; i < shown; ++i) {
    const Changes::Example& example = kind.examples[i];
    text += "  " + one_line(example.what, longest) + "\n";
    for (const std::string& line : {example.note, example.replay}) {
      if (!line.empty()) text += "      " + one_line(line, longest) + "\n";
    }
  }
  const size_t rest = kind.count - shown;
  return rest > 0 ? fmt::format("{}  and {} more\n", text, rest) : text;
}

}  // namespace

std::string to_text(const Comparison& comparison, const Record& base, const Record& next) {
  std::string text =
      fmt::format("base    {}\nnew     {}\n", one_line(origin_of(base)), one_line(origin_of(next)));
  for (const std::string& warning : comparison.warnings)
    text += "warning: " + one_line(warning) + "\n";
  for (const Changes& kind : comparison.changes) {
    text += fmt::format("\n{}: {}\n{}", kind.heading, kind.count,
                        list_of(kind, Changes::kMaxExamples, 4096));
  }
  return fmt::format("{}\n{}\n{}\n", text, extent_of(comparison), verdict_of(comparison));
}

std::string to_markdown(const Comparison& comparison, const Record& base, const Record& next) {
  std::string text =
      fmt::format("## {} fp8check: {}\n\n- Base: {}\n- New: {}\n- {}\n",
                  comparison.has_regression() ? "❌" : "✅", verdict_of(comparison),
                  as_code(origin_of(base)), as_code(origin_of(next)), extent_of(comparison));
  for (const std::string& warning : comparison.warnings)
    text += "- ⚠️ " + as_code(warning) + "\n";
  for (const Changes& kind : comparison.changes) {
    // Few and short, since a comment on a pull request has a limit of 65,536 characters.
    text += fmt::format("\n<details{}><summary>{}: {}</summary>\n\n{}\n</details>\n",
                        kind.is_regression ? " open" : "", kind.heading, kind.count,
                        as_block(list_of(kind, 5, 500)));
  }
  return text;
}

}  // namespace fp8check::harness
