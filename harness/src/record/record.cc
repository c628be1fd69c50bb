#include "record/record.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/errors.h"
#include "base/text.h"

namespace fp8check::harness {

Shard parse_shard(std::string_view text) {
  Shard shard;
  const auto read = [](std::string_view part, int64_t& value) {
    const auto [stop, error] = std::from_chars(part.begin(), part.end(), value);
    return error == std::errc() && stop == part.end();
  };
  const size_t slash = text.find('/');
  if (slash == std::string_view::npos || !read(text.substr(0, slash), shard.number) ||
      !read(text.substr(slash + 1), shard.count) || shard.number < 1 ||
      shard.number > shard.count || shard.count > 1'000'000) {
    throw InputError(
        fmt::format("shard {} is not I/N with 1 <= I <= N <= 1000000", in_quotes(text)));
  }
  return shard;
}

std::string to_text(const Shard& shard) { return fmt::format("{}/{}", shard.number, shard.count); }

std::string Machine::kind() const {
  return fmt::format("{}sm_{}", is_gpu ? "" : "emulated ", architecture);
}

std::string Entry::outcome() const {
  const std::string verdict(name_of(judgement.verdict));
  return failure.empty() ? verdict : verdict + " (" + failure + ")";
}

std::string Entry::title() const {
  std::string text = line;
  if (line.find(" kernel=") == std::string::npos) text += " kernel=" + kernel;
  return sanitizer.empty() ? text : text + " sanitizer=" + sanitizer;
}

const Machine& Record::machine_for(const Entry& entry) const {
  const std::optional<Machine>& own = parts.at(entry.part).machine;
  return own ? *own : machine;
}

std::string Record::on_other_device(const Entry& entry) const {
  const std::optional<Machine>& own = parts.at(entry.part).machine;
  return own ? " on " + own->kind() : "";
}

void Record::add_not_run(const NotRun& item) {
  if (std::ranges::find(not_run, item) == not_run.end()) not_run.push_back(item);
}

}  // namespace fp8check::harness
