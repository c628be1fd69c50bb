#include "cli/sanitizer/log.h"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

namespace fp8check::harness {
namespace {

constexpr std::string_view kPrefix = "========= ";
constexpr std::string_view kAccess = " access at ";

struct Frame {
  std::string function;
  std::string source;

  [[nodiscard]] std::string text() const {
    return source.empty() ? function : fmt::format("{} ({})", function, source);
  }
};

/// "void ptx::cp_async<(int)4>(int)+0x2550 in ptx.cuh:74 [8 hazards]" is cp_async at ptx.cuh:74.
Frame frame_of(std::string_view text) {
  Frame frame;
  if (const size_t in = text.rfind(" in "); in != std::string_view::npos) {
    const std::string_view rest = text.substr(in + 4);
    frame.source = rest.substr(0, rest.find(" ["));
    text = text.substr(0, in);
  }
  std::string outside;
  int depth = 0;
  for (const char letter : text.substr(0, text.rfind("+0x"))) {
    if (letter == '<' || letter == '(' || letter == '[') ++depth;
    if (depth == 0) outside += letter;
    if (letter == '>' || letter == ')' || letter == ']') depth = std::max(0, depth - 1);
  }
  if (outside.ends_with(" const")) outside.resize(outside.size() - 6);
  outside.erase(outside.find_last_not_of(": ") + 1);
  frame.function = outside.substr(outside.find_last_of(": ") + 1);
  return frame;
}

class Parser {
 public:
  void read(std::string_view line) {
    const size_t indent = line.find_first_not_of(' ');
    if (indent == std::string_view::npos) return;
    line.remove_prefix(indent);
    indent == 0 ? read_heading(line) : read_continuation(line);
  }

  SanitizerLog finish() && {
    close();
    // After a fault every call fails, which says nothing new.
    const auto follows = [](const Finding& f) { return f.message.starts_with("Program hit "); };
    if (!std::ranges::all_of(log_.findings, follows)) std::erase_if(log_.findings, follows);
    return std::move(log_);
  }

 private:
  struct Access {
    bool writes = false;
    Frame frame;
  };

  static Access access_of(std::string_view line) {
    const size_t at = line.find(kAccess);
    return {line.substr(0, at).ends_with("Write"), frame_of(line.substr(at + kAccess.size()))};
  }

  void read_heading(std::string_view line) {
    close();
    if (line.starts_with("ERROR SUMMARY") || line.starts_with("RACECHECK SUMMARY")) {
      log_.is_complete = true;
    } else if (line.find(kAccess) != std::string_view::npos) {
      first_access_ = access_of(line);
    } else if (line != "COMPUTE-SANITIZER" && line != "Target application returned an error") {
      open_ = {std::string(line)};
    }
  }

  void read_continuation(std::string_view line) {
    if (first_access_ && line.find(kAccess) != std::string_view::npos)
      return add_race(*first_access_, access_of(line));
    for (const std::string_view lead : {"at ", "Device Frame:"}) {
      if (!open_ || !line.starts_with(lead)) continue;
      const Frame frame = frame_of(line.substr(lead.size()));
      if (open_->stack.empty()) open_->source = frame.source;
      open_->stack.push_back(frame.text());
    }
  }

  /// The tool names either access first. Here a write leads, so that one pattern matches both.
  void add_race(Access one, Access other) {
    if (!one.writes) std::swap(one, other);
    add({fmt::format("Race between a write in {} and a {} in {}", one.frame.text(),
                     other.writes ? "write" : "read", other.frame.text()),
         one.frame.source});
    has_pair_ = true;
  }

  void close() {
    if (open_) add(*open_);
    if (first_access_ && !has_pair_)
      add({"Race in " + first_access_->frame.text(), first_access_->frame.source});
    open_.reset();
    first_access_.reset();
    has_pair_ = false;
  }

  void add(const Finding& finding) {
    if (std::ranges::find(log_.findings, finding) == log_.findings.end())
      log_.findings.push_back(finding);
  }

  SanitizerLog log_;
  std::optional<Finding> open_;
  std::optional<Access> first_access_;
  bool has_pair_ = false;
};

}  // namespace

SanitizerLog parse_sanitizer_log(std::string_view text) {
  Parser parser;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(kPrefix)) parser.read(std::string_view(line).substr(kPrefix.size()));
  }
  return std::move(parser).finish();
}

std::string describe(const Finding& finding) {
  std::string text = finding.message + "\n";
  for (const std::string& frame : finding.stack) text += "  in " + frame + "\n";
  return text;
}

}  // namespace fp8check::harness
