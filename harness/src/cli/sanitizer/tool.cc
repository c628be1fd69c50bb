#include "cli/sanitizer/tool.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "base/errors.h"
#include "base/scratch.h"
#include "base/stop_signals.h"
#include "cli/sanitizer/log.h"
#include "record/json.h"

namespace fp8check::harness {
namespace {

namespace fs = std::filesystem;

constexpr int kExitFindings = 86;
constexpr size_t kMaxLogBytes = size_t{256} << 20;

/// The exit code, or -1 if a signal ended it. A stop signal kills it and all that it started.
int run_to_end(std::vector<std::string> words, const std::string& output) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t own_group;
  posix_spawnattr_init(&own_group);
  posix_spawnattr_setflags(&own_group, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, arguments[0], &files, &own_group, arguments.data(), environ);
  posix_spawnattr_destroy(&own_group);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + words[0]);

  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (StopSignals::came()) kill(-child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

std::string read_if_there(const std::string& path) {
  return fs::exists(path) ? read_file(path, kMaxLogBytes) : "";
}

std::string end_of(const std::string& text) {
  constexpr size_t kShown = 2000;
  return printable(text.substr(text.size() - std::min(text.size(), kShown)));
}

}  // namespace

fs::path find_compute_sanitizer() {
  const auto variable = [](const char* name) {
    const char* const value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  const std::string home = variable("CUDA_HOME");
  std::istringstream folders(
      fmt::format("{}:{}/bin", variable("PATH"), home.empty() ? "/usr/local/cuda" : home));
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path path = fs::path(folder) / "compute-sanitizer";
    if (!folder.empty() && access(path.c_str(), X_OK) == 0 && !fs::is_directory(path)) return path;
  }
  return {};
}

std::optional<Sanitized> replay_under(const SanitizerCommand& command, const std::string& tool,
                                      const std::vector<std::string>& lines) {
  const Scratch scratch;
  std::vector<std::string> words{command.sanitizer};
  const auto add = [&](const std::vector<std::string>& more) {
    words.insert(words.end(), more.begin(), more.end());
  };
  add({"--tool", tool, "--log-file", scratch.path("log"), "--show-backtrace", "device"});
  add({"--target-processes", "all"});  // Cases run in forked workers.
  add({"--error-exitcode", std::to_string(kExitFindings)});
  add({"--max-connections", "300"});  // Each process of each sanitizer on the machine takes a port.
  if (tool == "racecheck") add({"--print-limit", "0"});  // Or false races might hide a true one.
  add(command.options);
  add(command.replay);
  if (tool == "initcheck") add({"--bare-workspace"});
  add({"--json", scratch.path("record"),
       scratch.file("cases", fmt::format("{}\n", fmt::join(lines, "\n")))});

  const int code = run_to_end(words, scratch.path("output"));
  if (StopSignals::came()) return std::nullopt;
  const std::string text = read_if_there(scratch.path("log"));
  const std::string output = read_if_there(scratch.path("output"));
  if (text.find("Device not supported") != std::string::npos)
    throw NoGpu("compute-sanitizer does not support this device");
  SanitizerLog log = parse_sanitizer_log(text);
  Sanitized result;
  if (code == kExitNoGpu) {
    for (const std::string& line : lines)
      result.record.not_run.push_back(
          {fmt::format("{} under {}", line, tool), "its kernel does not run here"});
    return result;
  }
  const bool has_record = fs::exists(scratch.path("record"));
  if (has_record) result.record = read_record(scratch.path("record"));
  if (!has_record || result.record.interrupted || !log.is_complete) {
    throw InputError(fmt::format("the replay under {} did not finish (exit code {}):\n{}{}", tool,
                                 code, end_of(output), end_of(text)));
  }
  result.findings = std::move(log.findings);
  // A later version may word a finding in a way that is not understood. It must still count.
  if (code == kExitFindings && result.findings.empty()) result.findings.push_back({end_of(text)});
  return result;
}

}  // namespace fp8check::harness
