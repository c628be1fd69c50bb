#include "report/recorder.h"

#include <fmt/core.h>

#include "base/text.h"
#include "record/json.h"
#include "record/origin.h"
#include "record/standing.h"
#include "report/escape.h"
#include "report/junit.h"
#include "report/summary.h"

namespace fp8check::harness {
namespace {

constexpr const char* kOnlyStarted = "a run that had only started";

Record only_started(Record record) {
  record.machine = {};
  record.interrupted = true;
  record.parts = {{.source = kOnlyStarted}};
  return record;
}

}  // namespace

Recorder::Recorder(const std::filesystem::path& json, const std::filesystem::path& junit,
                   const std::filesystem::path& known_failures)
    : json_(json), junit_(junit), known_(known_failures) {
  check_outputs({json, junit}, {known_failures});
  const Record notice = only_started({});
  const std::string junit_notice = to_junit(notice, standing_of(notice, {}, Scope::own_shards));
  json_.claim(to_json(notice), kOnlyStarted);
  junit_.claim(junit_notice, junit_notice);
  // Only now, since git may take seconds to name the commit.
  if (takes_checkpoints()) json_.write(to_json(only_started(begin_record({}))));
}

void Recorder::save(const Record& record) {
  has_saved_ = true;
  if (json_.is_wanted()) json_.write(to_json(record));
  if (!record.interrupted) json_.drop_older();
}

int Recorder::conclude(const Record& record, std::ostream& out) {
  const Standing standing = standing_of(record, known_, Scope::own_shards);
  for (const SeenWarning& seen : warnings_in(record))
    out << "warning: " << seen.text() << "\n  in " << one_line(seen.first->line) << "\n";
  for (const std::string& line : standing.stale.passing)
    out << "unexpected pass of a known failure: " << printable(line) << "\n";
  if (record.interrupted && !json_.older().empty())
    out << "The earlier record is kept as " << json_.older().string() << "\n";
  out << fmt::format("{}{}{}, in {:.1f} s\n", one_line(standing.headline),
                     record.machine.name.empty() ? "" : " on ", record.machine.name, record.seconds)
      << std::flush;
  save(record);
  if (junit_.is_wanted()) junit_.write(to_junit(record, standing));
  if (!record.interrupted) junit_.drop_older();
  return standing.code;
}

}  // namespace fp8check::harness
