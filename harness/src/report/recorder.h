// Keeps the files of a run while it lasts, and gives its last word.
#pragma once

#include <filesystem>
#include <ostream>

#include "record/known_failures.h"

namespace fp8check::harness {

class Recorder {
 public:
  /// Any path may be empty. Throws InputError now, and not after a long run, if one is of no use.
  Recorder(std::filesystem::path json, std::filesystem::path junit,
           const std::filesystem::path& known_failures);

  [[nodiscard]] const KnownFailures& known() const { return known_; }
  /// False if there is no JSON file, or if it is a pipe or the like, which is written only once.
  [[nodiscard]] bool takes_checkpoints() const;

  /// Writes the JSON. An unfinished record does not destroy the one that was there before the run:
  /// that is kept as NAME.old until a finished one is saved.
  void save(const Record& record);
  /// Saves, writes the JUnit file, prints the verdict, and returns the exit code.
  int conclude(const Record& record, std::ostream& out);

 private:
  void set_older_aside();

  std::filesystem::path json_;
  std::filesystem::path junit_;
  KnownFailures known_;
  bool has_saved_ = false;
  std::filesystem::path older_;
};

}  // namespace fp8check::harness
