// The program's commands. Each prints its report and returns the exit code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/device.h"

namespace fp8check::harness {

/// What `run` and `replay` share.
struct CheckOptions {
  DeviceChoice device;
  std::string kernels;  ///< A glob. Empty means ours or, with plug-ins, theirs.
  std::vector<std::string> plugins;
  int jobs = 0;  ///< Zero chooses.
  double timeout = 20;
  bool accept_bounded = false;
  bool strict = false;
  bool allow_refused = false;
  std::string json;
  std::string junit;
  std::string known_failures;
  std::string save = "fp8check-failures";
};

struct RunOptions : CheckOptions {
  std::optional<int64_t> seed;
  std::optional<int64_t> cases;
  std::optional<double> time;
  std::optional<double> max_work;
  std::vector<std::string> shapes;  ///< Each such as "4096x14336".
  std::string shard = "1/1";
  bool no_shrink = false;
  bool lists_classes = false;
  bool fuzzes = false;
};

struct ReplayOptions : CheckOptions {
  std::vector<std::string> words;  ///< A file's name, or a case, quoted or not.
  bool shrink = false;
  bool bare_workspace = false;
};

struct SanitizeOptions {
  std::string cases;               ///< A file's name, or a case.
  std::vector<std::string> tools;  ///< Empty means all four.
  std::string suppressions;
  int jobs = 0;  ///< Zero chooses.
  std::string json;
  std::string junit;
  std::string known_failures;
  std::vector<std::string> replay_arguments;  ///< Handed on to each `replay`.
};

struct CompareOptions {
  std::string base;
  std::string next;
  std::string known_failures;
  double slowdown_percent = 5;
  std::vector<std::string> allowed;
  bool strict = false;
  std::string markdown;
};

struct ReportOptions {
  std::vector<std::string> records;
  std::string known_failures;
  bool check = false;
  std::string json;
  std::string junit;
  std::string markdown;
  std::string html;
};

struct VerifyOptions {
  std::string file;
  std::optional<std::string> arithmetic;
  // How to read it.
  std::vector<std::string> renames;
  std::vector<std::string> dtypes;
  std::vector<std::string> transposed;
  std::vector<std::string> reciprocals;
  bool accept_bounded = false;
  bool strict = false;
};

struct ProbeOptions {
  DeviceChoice device;
  std::optional<double> outputs;
  std::string record;
};

struct BenchOptions {
  std::string suites = "*";
  std::vector<std::string> cases;
  std::optional<int> rounds;
  bool sweep = false;
  bool serves = false;
  std::string json;
};

int run_command(const RunOptions& options);
int replay_command(const ReplayOptions& options);
int verify_command(const VerifyOptions& options);
int probe_command(const ProbeOptions& options);
int bench_command(const BenchOptions& options);
int sanitize_command(const SanitizeOptions& options);
int compare_command(const CompareOptions& options);
int report_command(const ReportOptions& options);
int list_command(const std::vector<std::string>& plugins);

}  // namespace fp8check::harness
