#include "report/recorder.h"

#include <fmt/core.h>

#include <utility>

#include "base/text.h"
#include "record/json.h"
#include "record/standing.h"
#include "report/junit.h"

namespace fp8check::harness {

namespace fs = std::filesystem;

Recorder::Recorder(fs::path json, fs::path junit, const fs::path& known_failures)
    : json_(std::move(json)), junit_(std::move(junit)), known_(known_failures) {
  check_outputs({json_, junit_}, {known_failures});
}

bool Recorder::takes_checkpoints() const { return !json_.empty() && is_replaceable(json_); }

void Recorder::set_older_aside() {
  std::error_code error;
  if (!is_replaceable(json_) || fs::file_size(json_, error) == 0 || error) return;
  older_ = json_.string() + ".old";
  for (int number = 2; fs::exists(older_); ++number)
    older_ = fmt::format("{}.old{}", json_.string(), number);
  // A second name, so that the first never goes without a record.
  fs::create_hard_link(json_, older_, error);
  if (error) fs::copy_file(json_, older_);
}

void Recorder::save(const Record& record) {
  if (json_.empty()) return;
  if (!std::exchange(has_saved_, true) && record.interrupted) set_older_aside();
  write_file(json_, to_json(record));
  if (!record.interrupted && !older_.empty()) fs::remove(std::exchange(older_, {}));
}

int Recorder::conclude(const Record& record, std::ostream& out) {
  const Standing standing = standing_of(record, known_, Scope::own_shards);
  for (const std::string& line : standing.stale.passing)
    out << "unexpected pass of a known failure: " << printable(line) << "\n";
  out << fmt::format("{} on {}, in {:.1f} s\n", standing.headline, record.machine.name,
                     record.seconds)
      << std::flush;
  save(record);
  if (!older_.empty()) out << "The earlier record is kept as " << older_.string() << "\n";
  if (!junit_.empty()) write_file(junit_, to_junit(record, standing));
  return standing.code;
}

}  // namespace fp8check::harness
