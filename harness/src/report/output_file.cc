#include "report/output_file.h"

#include <fmt/core.h>

#include <utility>

#include "base/text.h"

namespace fp8check::harness {

namespace fs = std::filesystem;

namespace {

/// The file that a link names. /dev/stdout and its like lead through /proc to an open stream, which
/// cannot be replaced even if it is a file, so they stay as they are.
fs::path behind_links(const fs::path& path) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  fs::path target = path;
  for (int i = 0; i < kMaxLinks && fs::is_symlink(target, error); ++i) {
    const fs::path folder = fs::canonical(fs::absolute(target).parent_path(), error);
    if (error || folder.string().starts_with("/proc/")) return path;
    target = folder / fs::read_symlink(target);
  }
  return target;
}

bool is_worth_keeping(const fs::path& path, std::string_view sign) {
  constexpr size_t kLongestNotice = 4096;
  const size_t size = fs::file_size(path);
  return size > kLongestNotice ||
         (size > 0 && read_file(path, kLongestNotice).find(sign) == std::string::npos);
}

}  // namespace

OutputFile::OutputFile(const fs::path& path) : path_(behind_links(path)) {}

bool OutputFile::is_rewritable() const { return is_wanted() && is_replaceable(path_); }

void OutputFile::claim(std::string_view notice, std::string_view sign) {
  if (!is_rewritable()) return;
  existed_ = fs::exists(path_);
  if (existed_ && is_worth_keeping(path_, sign)) {
    older_ = path_.string() + ".old";
    for (int number = 2; fs::exists(fs::symlink_status(older_)); ++number)
      older_ = fmt::format("{}.old{}", path_.string(), number);
    // A second name, so that the first never goes without a file.
    std::error_code error;
    fs::create_hard_link(path_, older_, error);
    if (error) fs::copy_file(path_, older_);
  }
  write(notice);
}

void OutputFile::give_back() {
  if (!is_rewritable()) return;
  if (!existed_) fs::remove(path_);
  if (!older_.empty()) fs::rename(std::exchange(older_, {}), path_);
}

void OutputFile::write(std::string_view contents) const {
  if (is_wanted()) write_file(path_, contents);
}

void OutputFile::drop_older() {
  if (!older_.empty()) fs::remove(std::exchange(older_, {}));
}

}  // namespace fp8check::harness
