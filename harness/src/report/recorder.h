// Keeps the files of a run while it lasts, and gives its last word.
#pragma once

#include <filesystem>
#include <ostream>

#include "base/errors.h"
#include "record/known_failures.h"
#include "report/output_file.h"

namespace fp8check::harness {

class Recorder {
 public:
  /// Any path may be empty. Throws InputError now, and not after a long run, if one is of no use.
  ///
  /// From here on the files say that the run is unfinished, however it dies, and those of an
  /// earlier run are kept as NAME.old until a finished record is saved. So make it before anything
  /// is printed or takes time, and check the usage either before that or in undo_on_usage_error.
  Recorder(const std::filesystem::path& json, const std::filesystem::path& junit,
           const std::filesystem::path& known_failures);

  /// Returns what `work` does. If that throws InputError before anything is saved, the files are
  /// put back as they were.
  template <class Work>
  auto undo_on_usage_error(Work work) {
    try {
      return work();
    } catch (const InputError&) {
      if (!has_saved_) {
        json_.give_back();
        junit_.give_back();
      }
      throw;
    }
  }

  [[nodiscard]] const KnownFailures& known() const { return known_; }
  /// False if there is no JSON file, or if it is a pipe or the like, which is written only once.
  [[nodiscard]] bool takes_checkpoints() const { return json_.is_rewritable(); }

  /// Writes the JSON.
  void save(const Record& record);
  /// Saves, writes the JUnit file, prints the verdict, and returns the exit code.
  int conclude(const Record& record, std::ostream& out);

 private:
  OutputFile json_;
  OutputFile junit_;
  KnownFailures known_;
  bool has_saved_ = false;
};

}  // namespace fp8check::harness
