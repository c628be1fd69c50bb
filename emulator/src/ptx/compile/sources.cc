#include "ptx/compile/sources.h"

#include <fmt/core.h>

#include <boost/container_hash/hash.hpp>

namespace fp8check::emulator::ptx {
namespace {

constexpr size_t kMaxCallers = 64;
constexpr size_t kInnermostShown = 3;

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_library(std::string_view path) {
  return std::ranges::any_of(
      std::array{"-linux/include/", "/bin/../include/", "/usr/include/", "/triton/language/"},
      [&](const char* folder) { return path.find(folder) != std::string_view::npos; });
}

std::string_view path_of(const ModuleSyntax& module, const Place& place) {
  const auto found = place.file_name.empty()
                         ? module.files.find(place.file)
                         : std::ranges::find(module.files, place.file_name, [](const auto& file) {
                             return base_name(file.second);
                           });
  return found != module.files.end() ? found->second : place.file_name;
}

}  // namespace

std::vector<SourceLine> source_lines(const ModuleSyntax& module, const Body& body, int place) {
  std::vector<SourceLine> lines;
  for (size_t depth = 0; place != 0 && depth < kMaxCallers; ++depth) {
    const Place& at = body.places[place];
    const SourceLine line{base_name(path_of(module, at)), at.line};
    if (at.line != 0 && !line.first.empty() && !is_library(path_of(module, at)) &&
        (lines.empty() || lines.back() != line)) {
      lines.push_back(line);
    }
    place = at.inlined_at;
  }
  return lines;
}

std::string describe(std::span<const SourceLine> lines) {
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i >= kInnermostShown && i + 1 < lines.size()) continue;
    text += fmt::format("{}{}:{}, ", i == 0 ? "" : "from ", lines[i].first, lines[i].second);
  }
  return text;
}

Coverage lines_in(const ModuleSyntax& module) {
  Coverage coverage;
  for (const auto& [name, function] : module.functions) {
    const Body body = parse_body(module, function);
    std::set<int> places;
    for (const Statement& statement : body.statements) {
      if (statement.opcode != Statement::kLabel) places.insert(statement.place);
    }
    for (const int place : places) {
      for (const auto& [file, line] : source_lines(module, body, place))
        coverage.lines[std::string(file)][line] = false;
    }
  }
  return coverage;
}

void add_coverage(const Program& program, std::span<const uint64_t> hits, Coverage& coverage) {
  const bool has_lines = !std::ranges::all_of(program.sources, &std::vector<SourceLine>::empty);
  std::vector<bool> has_run(program.sources.size());
  for (size_t i = 0; i < hits.size(); ++i) {
    const Program::Origin& origin = program.origins[i];
    if (!origin.is_guard) {
      if (hits[i] > 0) has_run[origin.source] = true;
      if (!has_lines)
        coverage.lines[fmt::format("the PTX of {}", program.name)][origin.ptx_line] |= hits[i] > 0;
      continue;
    }
    // By its source, so that Triton's many builds of one kernel count as one.
    size_t branch = has_lines ? boost::hash_value(program.sources[origin.source])
                              : boost::hash_value(std::pair(program.name, origin.ptx_line));
    for (const uint64_t count : {hits[i + 1], hits[i] - hits[i + 1]}) {
      boost::hash_combine(branch, 1);
      if (count > 0) coverage.branches.insert(branch + std::bit_width(count) / 2);
    }
  }
  for (size_t source = 0; source < has_run.size(); ++source) {
    for (const auto& [file, line] : program.sources[source])
      coverage.lines[std::string(file)][line] |= has_run[source];
  }
}

}  // namespace fp8check::emulator::ptx
