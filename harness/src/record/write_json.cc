#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "record/json.h"

namespace fp8check::harness {
namespace {

using Json = nlohmann::ordered_json;

template <class Value>
void add_unless_empty(Json& json, const char* key, const Value& value) {
  if (value != Value{}) json[key] = value;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json json_of(const Machine& machine) {
  return {{"kind", machine.is_gpu ? "cuda" : "cpu"},
          {"name", machine.name},
          {"architecture", machine.architecture},
          {"multiprocessors", machine.multiprocessors},
          {"driver", machine.driver},
          {"driver_version", text_or_null(machine.driver_version)},
          {"mma_model", text_or_null(machine.mma_model)},
          {"wgmma_model", text_or_null(machine.wgmma_model)}};
}

Json json_of(const Part& part) {
  Json json;
  if (part.seed) json["seed"] = *part.seed;
  std::string shards;
  for (const Shard& shard : part.shards) shards += (shards.empty() ? "" : ",") + to_text(shard);
  json["shard"] = shards;
  json["kernels"] = part.kernels;
  add_unless_empty(json, "max_work", part.max_work);
  add_unless_empty(json, "source", part.source);
  if (part.planned) json["planned"] = *part.planned;
  add_unless_empty(json, "allows_refused", part.allows_refused);
  add_unless_empty(json, "refused_configs", part.refused_configs);
  if (part.machine) json["other_device"] = json_of(*part.machine);
  return json;
}

Json json_of(const ErrorMap& map) {
  Json json{{"tensor", map.tensor},
            {"shape", {map.rows, map.cols}},
            {"cell", {map.cell_rows, map.cell_cols}}};
  if (map.tile_rows > 0 && map.tile_cols > 0) json["tile"] = {map.tile_rows, map.tile_cols};
  json["cells"] = map.cells;
  return json;
}

Json json_of(const Entry& entry) {
  const Judgement& judgement = entry.judgement;
  Json json;
  json["index"] = entry.index;
  json["kernel"] = entry.kernel;
  json["case"] = entry.line;
  json["verdict"] = name_of(judgement.verdict);
  add_unless_empty(json, "part", entry.part);
  add_unless_empty(json, "accepted", entry.accepted);
  add_unless_empty(json, "outside_domain", entry.outside_domain);
  add_unless_empty(json, "failure", entry.failure);
  add_unless_empty(json, "arithmetic", judgement.arithmetic);
  if (entry.digest != 0) json["digest"] = fmt::format("{:016x}", entry.digest);
  add_unless_empty(json, "detail", judgement.detail);
  add_unless_empty(json, "diagnosis", judgement.diagnosis);
  for (const Warning& warning : judgement.warnings)
    json["warnings"].push_back({{"habit", warning.habit}, {"example", warning.example}});
  add_unless_empty(json, "paths", entry.paths);
  for (const ErrorMap& map : judgement.maps) json["maps"].push_back(json_of(map));
  add_unless_empty(json, "shrunk_case", entry.shrunk_line);
  add_unless_empty(json, "shrunk_detail", entry.shrunk_detail);
  add_unless_empty(json, "replay", entry.replay);
  add_unless_empty(json, "plugin", entry.plugin);
  add_unless_empty(json, "sanitizer", entry.sanitizer);
  for (const Finding& finding : entry.findings) {
    json["findings"].push_back(
        {{"message", finding.message}, {"source", finding.source}, {"stack", finding.stack}});
  }
  add_unless_empty(json, "suppressed", entry.suppressed);
  return json;
}

Json json_of(const Timed& benchmark) {
  const auto side = [](const Timed::Side& s, const char* label) {
    return Json{{label, s.name},
                {"verdict", name_of(s.verdict)},
                {"arithmetic", s.arithmetic},
                {"median_us", s.median_us},
                {"spread", s.spread}};
  };
  return {{"suite", benchmark.suite},
          {"case", benchmark.line},
          {"ratio", benchmark.ratio > 0 ? Json(benchmark.ratio) : Json()},
          {"rounds", benchmark.rounds},
          {"ours", side(benchmark.ours, "path")},
          {"peer", side(benchmark.peer, "name")}};
}

void add_run(Json& json, const Record& record) {
  if (record.parts.size() == 1) {
    json.update(json_of(record.parts.front()));
  } else {
    for (const Part& part : record.parts) json["parts"].push_back(json_of(part));
  }
  json["seconds"] = record.seconds;
  json["summary"]["cases"] = record.cases.size();
  for (const Verdict verdict : kVerdicts) {
    json["summary"][std::string(name_of(verdict))] = std::ranges::count(
        record.cases, verdict, [](const Entry& entry) { return entry.judgement.verdict; });
  }
  json["not_run"] = Json::array();
  for (const NotRun& item : record.not_run)
    json["not_run"].push_back({{"what", item.what}, {"why", item.why}});
  for (const KernelTotals& kernel : record.kernels) {
    json["kernel_seconds"][kernel.name] = kernel.seconds;
    for (const ClassCount& count : kernel.coverage)
      json["coverage"][kernel.name][count.group][count.name] = count.cases;
  }
}

/// An item a line, so that there is never a tree of them all, and so that grep finds a whole one.
template <class Item>
void append_list(std::string& text, std::string_view key, const std::vector<Item>& items) {
  text += fmt::format(",\n \"{}\": [", key);
  for (const Item& item : items)
    text += (&item == items.data() ? "\n  " : ",\n  ") + dump(json_of(item));
  text += "\n ]";
}

}  // namespace

std::string to_json(const Record& record) {
  const bool is_run = !record.parts.empty();
  const bool is_step = record.results.empty() && !record.failed_steps.empty();
  Json json{{"format_version", kFormatVersion},
            {"kind", is_run    ? "run"
                     : is_step ? "step"
                               : "bench"},
            {"fp8check", record.version},
            {"commit", text_or_null(record.commit)},
            {"toolkit", text_or_null(record.toolkit)},
            {"cublaslt", text_or_null(record.cublaslt)},
            {"started", text_or_null(record.started)},
            {"device", json_of(record.machine)},
            {"interrupted", record.interrupted}};
  for (const FailedStep& step : record.failed_steps)
    json["failed_steps"].push_back({{"name", step.name}, {"finished", step.finished}});
  if (is_run) add_run(json, record);
  std::string text = dump(json, 1);
  text.resize(text.rfind('\n'));  // Opens the object again.
  if (is_run) append_list(text, "cases", record.cases);
  if (!is_run || !record.results.empty()) append_list(text, "results", record.results);
  text += "\n}\n";
  return text;
}

}  // namespace fp8check::harness
