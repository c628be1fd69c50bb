// A file that a run writes. What an earlier run left there must neither pass for this run's result
// nor be lost if this run dies, so it is kept as NAME.old until this one has finished.
#pragma once

#include <filesystem>
#include <string_view>

namespace fp8check::harness {

class OutputFile {
 public:
  /// With an empty path, nothing is ever written.
  explicit OutputFile(const std::filesystem::path& path);

  [[nodiscard]] bool is_wanted() const { return !path_.empty(); }
  /// False for a pipe or the like, which must be written only once.
  [[nodiscard]] bool is_rewritable() const;
  /// Where the earlier contents are. Empty if none are kept.
  [[nodiscard]] const std::filesystem::path& older() const { return older_; }

  /// Keeps what is there, and puts `notice` in its place. A short file that holds `sign` is only
  /// an earlier notice, and is not kept. It does nothing to a pipe.
  void claim(std::string_view notice, std::string_view sign);
  /// Undoes `claim`.
  void give_back();
  void write(std::string_view contents) const;
  void drop_older();

 private:
  std::filesystem::path path_;
  std::filesystem::path older_;
  bool existed_ = false;
};

}  // namespace fp8check::harness
