#include <fmt/core.h>

#include <charconv>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/errors.h"
#include "base/text.h"
#include "record/json.h"

namespace fp8check::harness {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kMaxBytes = size_t{4} << 30;
constexpr int kMaxDepth = 16;
/// The parser's time grows with the square of these two.
constexpr int kMaxKeys = 4096;
constexpr int kMaxObjects = 20'000;
/// Far above any count or size in a record, and low enough that their sums cannot overflow.
constexpr int64_t kMaxCount = int64_t{1} << 48;

[[noreturn]] void refuse(std::string_view key, std::string_view wanted) {
  throw InputError(fmt::format("{} must be {}", in_quotes(key), wanted));
}

/// The value of a key, which must pass `is_right`. Null if it is absent.
const Json& member(const Json& object, const char* key, bool (Json::*is_right)() const noexcept,
                   std::string_view wanted) {
  static const Json absent;
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return absent;
  if (!((*found).*is_right)()) refuse(key, wanted);
  return *found;
}

const Json& object_at(const Json& object, const char* key) {
  return member(object, key, &Json::is_object, "an object");
}

const Json& list_at(const Json& object, const char* key) {
  return member(object, key, &Json::is_array, "a list");
}

std::string text_at(const Json& object, const char* key) {
  const Json& value = member(object, key, &Json::is_string, "text");
  return value.is_null() ? "" : value.get<std::string>();
}

std::string required_text_at(const Json& object, const char* key) {
  std::string text = text_at(object, key);
  if (text.empty()) throw InputError(fmt::format("'{}' is missing", key));
  return text;
}

std::vector<std::string> texts_at(const Json& object, const char* key) {
  std::vector<std::string> texts;
  for (const Json& item : list_at(object, key)) {
    if (!item.is_string()) refuse(key, "a list of texts");
    texts.push_back(item.get<std::string>());
  }
  return texts;
}

bool flag_at(const Json& object, const char* key) {
  return member(object, key, &Json::is_boolean, "true or false") == true;
}

double number_at(const Json& object, const char* key) {
  const Json& value = member(object, key, &Json::is_number, "a number");
  const double number = value.is_null() ? 0 : value.get<double>();
  if (number < 0 || number > 1e15) refuse(key, "from 0 to 1e15");
  return number;
}

int64_t whole(const Json& value, std::string_view key, int64_t min, int64_t max) {
  if (!value.is_number_integer() || value.get<int64_t>() < min || value.get<int64_t>() > max)
    refuse(key, fmt::format("a whole number from {} to {}", min, max));
  return value.get<int64_t>();
}

std::optional<int64_t> count_at(const Json& object, const char* key, int64_t max = kMaxCount) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  return whole(*found, key, 0, max);
}

int int_at(const Json& object, const char* key) {
  return static_cast<int>(count_at(object, key, std::numeric_limits<int>::max()).value_or(0));
}

Verdict verdict_named(const std::string& name) {
  for (const Verdict verdict : kVerdicts) {
    if (name == name_of(verdict)) return verdict;
  }
  refuse("verdict", "exact, wrong, bounded or refused, and is " + in_quotes(name));
}

ErrorMap map_from(const Json& json) {
  const auto pair = [&](const char* key) {
    const Json& sides = list_at(json, key);
    if (sides.size() != 2) refuse(key, "a list of two numbers");
    return std::pair(whole(sides[0], key, 1, kMaxCount), whole(sides[1], key, 1, kMaxCount));
  };
  ErrorMap map{text_at(json, "tensor")};
  std::tie(map.rows, map.cols) = pair("shape");
  std::tie(map.cell_rows, map.cell_cols) = pair("cell");
  if (json.contains("tile")) std::tie(map.tile_rows, map.tile_cols) = pair("tile");
  map.cells = texts_at(json, "cells");
  const auto fits = [](int64_t cells, int64_t length, int64_t side) {
    return cells <= ErrorMap::kMaxCells && cells == (length + side - 1) / side;
  };
  bool sound = fits(std::ssize(map.cells), map.rows, map.cell_rows);
  for (const std::string& row : map.cells) {
    sound &= fits(std::ssize(row), map.cols, map.cell_cols) &&
             row.find_first_not_of("0123456789") == std::string::npos;
  }
  if (!sound) refuse("cells", "a digit for each cell of the shape, in 64 x 64 at most");
  return map;
}

Entry entry_from(const Json& json) {
  // Apart, since GCC 12 destroys a nested aggregate twice if a later initializer throws.
  Judgement judgement{.verdict = verdict_named(required_text_at(json, "verdict")),
                      .arithmetic = text_at(json, "arithmetic"),
                      .detail = text_at(json, "detail"),
                      .diagnosis = text_at(json, "diagnosis")};
  Entry entry{.index = count_at(json, "index").value_or(0),
              .kernel = text_at(json, "kernel"),
              .line = required_text_at(json, "case"),
              .judgement = std::move(judgement),
              .shrunk_line = text_at(json, "shrunk_case"),
              .shrunk_detail = text_at(json, "shrunk_detail"),
              .paths = texts_at(json, "paths"),
              .sanitizer = text_at(json, "sanitizer"),
              .plugin = text_at(json, "plugin"),
              .suppressed = int_at(json, "suppressed"),
              .part = int_at(json, "part"),
              .outside_domain = flag_at(json, "outside_domain"),
              .failure = text_at(json, "failure"),
              .replay = text_at(json, "replay")};
  entry.accepted = flag_at(json, "accepted") && entry.judgement.verdict == Verdict::bounded;
  if (const std::string digest = text_at(json, "digest"); !digest.empty()) {
    const char* const end = digest.data() + digest.size();
    const auto [stop, error] = std::from_chars(digest.data(), end, entry.digest, 16);
    if (error != std::errc() || stop != end) refuse("digest", "16 hexadecimal digits");
  }
  for (const Json& map : list_at(json, "maps")) entry.judgement.maps.push_back(map_from(map));
  for (const Json& warning : list_at(json, "warnings")) {
    entry.judgement.warnings.push_back(
        {required_text_at(warning, "habit"), text_at(warning, "example")});
  }
  for (const Json& finding : list_at(json, "findings")) {
    entry.findings.push_back(
        {text_at(finding, "message"), text_at(finding, "source"), texts_at(finding, "stack")});
  }
  return entry;
}

Timed benchmark_from(const Json& json) {
  const auto side = [&](const char* key, const char* label) {
    const Json& s = object_at(json, key);
    const std::string verdict = text_at(s, "verdict");
    return Timed::Side{text_at(s, label), verdict.empty() ? Verdict::exact : verdict_named(verdict),
                       text_at(s, "arithmetic"), number_at(s, "median_us"), number_at(s, "spread")};
  };
  Timed benchmark{required_text_at(json, "suite"), required_text_at(json, "case"),
                  number_at(json, "ratio"), side("ours", "path"), side("peer", "name")};
  if (const int rounds = int_at(json, "rounds"); rounds > 0) benchmark.rounds = rounds;
  return benchmark;
}

Machine machine_from(const Json& json) {
  return {text_at(json, "kind") == "cuda", text_at(json, "name"),
          int_at(json, "architecture"),    int_at(json, "multiprocessors"),
          text_at(json, "driver"),         text_at(json, "driver_version"),
          text_at(json, "mma_model"),      text_at(json, "wgmma_model")};
}

Part part_from(const Json& json) {
  Part part{.seed = count_at(json, "seed", std::numeric_limits<int64_t>::max()),
            .shards = {},
            .kernels = texts_at(json, "kernels"),
            .max_work = number_at(json, "max_work"),
            .source = text_at(json, "source"),
            .planned = count_at(json, "planned"),
            .allows_refused = flag_at(json, "allows_refused"),
            .refused_configs = count_at(json, "refused_configs").value_or(0)};
  if (const Json& device = object_at(json, "other_device"); !device.is_null())
    part.machine = machine_from(device);
  std::istringstream shards(text_at(json, "shard"));
  for (std::string shard; std::getline(shards, shard, ',');)
    part.shards.push_back(parse_shard(shard));
  if (part.shards.empty()) part.shards.emplace_back();
  return part;
}

std::vector<KernelTotals> kernels_from(const Json& json) {
  std::vector<KernelTotals> kernels;
  const Json& coverage = object_at(json, "coverage");
  for (const auto& kernel : coverage.items()) {
    const char* const name = kernel.key().c_str();
    kernels.push_back({kernel.key(), {}, number_at(object_at(json, "kernel_seconds"), name)});
    for (const auto& group : object_at(coverage, name).items()) {
      for (const auto& count : object_at(kernel.value(), group.key().c_str()).items()) {
        kernels.back().coverage.push_back(
            {group.key(), count.key(), whole(count.value(), count.key(), 0, kMaxCount)});
      }
    }
  }
  return kernels;
}

void read_parts(const Json& json, Record& record) {
  for (const Json& part : list_at(json, "parts")) record.parts.push_back(part_from(part));
  if (record.parts.empty()) record.parts.push_back(part_from(json));
  for (const Entry& entry : record.cases) {
    if (entry.part >= std::ssize(record.parts)) refuse("part", "the place of one of the 'parts'");
  }
  // Records of fp8check 0.1 do not say how their cases were chosen, so it is worked out.
  Part& first = record.parts.front();
  if (!first.kernels.empty()) return;
  for (const KernelTotals& kernel : record.kernels) first.kernels.push_back(kernel.name);
  if (!first.seed && first.source.empty() && !record.cases.empty())
    first.source = record.cases.front().line + (record.cases.size() > 1 ? ", and more" : "");
}

/// Version 1 does not say which cases lay inside the domain, so no refusal can be held against it.
void excuse_refusals(Record& record) {
  for (Entry& entry : record.cases)
    entry.outside_domain = entry.judgement.verdict == Verdict::refused;
}

/// Takes each case and benchmark out of the parser's hands as it ends, so that no tree of them is
/// built.
class Sieve {
 public:
  explicit Sieve(Record& record) : record_(record) {}

  bool operator()(int depth, Json::parse_event_t event, const Json& value) {
    using Event = Json::parse_event_t;
    if (depth >= kMaxDepth) throw InputError("it nests deeper than the limit of 16 levels");
    if (event == Event::key) {
      if (++keys_.at(depth) > kMaxKeys) throw InputError("an object has over 4096 keys");
      if (depth == 1) list_ = value.get<std::string>();
    }
    const bool in_list = depth >= 2 && (list_ == "cases" || list_ == "results");
    if (event == Event::object_start) {
      keys_.at(depth + 1) = 0;
      if (in_list && depth == 2) objects_in_item_ = 0;
      if (++(in_list ? objects_in_item_ : objects_) > kMaxObjects)
        throw InputError("it has over 20000 objects in one case, or outside its cases");
    }
    if (!in_list || depth > 2 || event == Event::object_start) return true;
    take(event == Event::object_end ? value : Json());
    return false;
  }

 private:
  void take(const Json& item) {
    const bool is_case = list_ == "cases";
    try {
      if (!item.is_object()) throw InputError("it must be an object in a list");
      is_case ? record_.cases.push_back(entry_from(item))
              : record_.results.push_back(benchmark_from(item));
    } catch (const InputError& error) {
      const size_t place = is_case ? record_.cases.size() : record_.results.size();
      throw InputError(fmt::format("{}[{}]: {}", list_, place, error.what()));
    }
  }

  Record& record_;
  std::string list_;
  std::array<int, kMaxDepth + 1> keys_{};
  int objects_ = 0;
  int objects_in_item_ = 0;
};

}  // namespace

Record parse_record(std::string_view text) {
  Record record;
  Json json;
  try {
    json = Json::parse(text.begin(), text.end(), Sieve(record));
  } catch (const Json::exception& error) {
    constexpr size_t kLongest = 200;  // It quotes the token at fault, whatever its length.
    const std::string_view reason = error.what();
    throw InputError("it is not JSON: " + printable(reason.substr(reason.find(' ') + 1, kLongest)));
  }
  const auto version = count_at(json, "format_version");
  if (!version) throw InputError("it is not a record: there is no 'format_version'");
  if (*version < 1 || *version > kFormatVersion) {
    throw InputError(fmt::format("its format_version is {}, and this fp8check reads 1 to {}",
                                 *version, kFormatVersion));
  }
  for (const Json& step : list_at(json, "failed_steps"))
    record.failed_steps.push_back({required_text_at(step, "name"), flag_at(step, "finished")});
  const bool is_run = !list_at(json, "cases").is_null();
  if (!is_run && list_at(json, "results").is_null() && record.failed_steps.empty())
    throw InputError("it has neither 'cases' nor 'results'");

  record.version = text_at(json, "fp8check");
  record.commit = text_at(json, "commit");
  record.toolkit = text_at(json, "toolkit");
  record.cublaslt = text_at(json, "cublaslt");
  record.started = text_at(json, "started");
  record.machine = machine_from(object_at(json, "device"));
  record.interrupted = flag_at(json, "interrupted");
  record.seconds = number_at(json, "seconds");
  record.kernels = kernels_from(json);
  for (const Json& item : list_at(json, "not_run"))
    record.not_run.push_back({text_at(item, "what"), text_at(item, "why")});
  if (is_run) read_parts(json, record);
  // A repeated key can leave cases that belong to no part.
  if (!is_run && !record.cases.empty()) refuse("cases", "a list");
  if (*version == 1) excuse_refusals(record);
  return record;
}

Record read_record(const std::filesystem::path& path) {
  const std::string text = read_text(path, kMaxBytes);
  try {
    return parse_record(text);
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot read {}: {}", path.string(), error.what()));
  }
}

}  // namespace fp8check::harness
