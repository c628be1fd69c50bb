// The command line.
#include <CLI/CLI.hpp>
#include <filesystem>
#include <iostream>

#include "base/errors.h"
#include "cli/commands.h"
#include "cli/selftest.h"
#include "device/ctest_gpu.h"
#include "device/stand_in.h"
#include "engine/fuzzer.h"

namespace fp8check::harness {
namespace {

/// CLI::Range lets NaN through, and reads an integer that overflows as the largest one.
CLI::Validator between(double low, double high, const std::string& text) {
  return {[=](const std::string& input) -> std::string {
            double value = 0;
            const bool inside =
                CLI::detail::lexical_cast(input, value) && low <= value && value <= high;
            return inside ? "" : input + " is not " + text;
          },
          text};
}

void add_architecture(CLI::App& command, emulator::Config& config) {
  command.add_option_function<std::string>(
      "--arch", [&](const std::string& name) { config.architecture = parse_architecture(name); },
      "The GPU that the emulator stands for: sm_89, sm_90 (the default), sm_100 or sm_120");
}

void add_device(CLI::App& command, DeviceChoice& choice) {
  add_architecture(command, choice.emulator);
  if (choice.kind == DeviceChoice::Kind::cpu) return;  // The command has no other.
  command
      .add_option_function<std::string>(
          "--device",
          [&](const std::string& name) {
            using Kind = DeviceChoice::Kind;
            choice.kind = name == "cuda" ? Kind::cuda : name == "cpu" ? Kind::cpu : Kind::automatic;
          },
          "A GPU, the emulator, or by default a GPU if there is one")
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}));
}

void add_accept(CLI::App& command, bool& accept_bounded) {
  command
      .add_option_function<std::string>(
          "--accept", [&](const std::string&) { accept_bounded = true; },
          "Pass results that fit no known arithmetic but are inside the proven bound")
      ->check(CLI::IsMember({"bounded"}));
}

void add_strict(CLI::App& command, bool& strict) {
  command.add_flag("--strict", strict, "Take a result that has a warning as wrong");
}

void add_known_failures(CLI::App& command, std::string& path) {
  command.add_option("--known-failures", path, "Cases that are expected to fail")
      ->type_name("FILE");
}

template <class Options>
void add_record_options(CLI::App& command, Options& options) {
  add_known_failures(command, options.known_failures);
  command.add_option("--json", options.json, "Write a run record")->type_name("FILE");
  command.add_option("--junit", options.junit, "Write JUnit XML")->type_name("FILE");
}

void add_plugins(CLI::App& command, std::vector<std::string>& paths) {
  command.add_option("--plugin", paths, "A library of your own kernels; may be given again")
      ->type_name("LIB.so")
      ->allow_extra_args(false);
}

void add_check_options(CLI::App& command, CheckOptions& options) {
  add_device(command, options.device);
  add_accept(command, options.accept_bounded);
  add_strict(command, options.strict);
  command
      .add_option_function<std::string>(
          "--allow", [&](const std::string&) { options.allow_refused = true; },
          "Pass though over 5% of the cases inside a kernel's domain are refused")
      ->check(CLI::IsMember({"refused"}));
  add_plugins(command, options.plugins);
  command
      .add_option("--kernel", options.kernels,
                  "The kernels to check; ours or the plug-ins' by default")
      ->type_name("GLOB");
  command.add_option("--jobs", options.jobs, "Worker processes")
      ->check(between(1, 256, "1 to 256"));
  command
      .add_option("--timeout", options.timeout,
                  "Seconds until a small case counts as hung; 20 by default")
      ->check(between(0.001, 1e6, "0.001 to 1e6"));
  add_record_options(command, options);
  command
      .add_option("--save", options.save,
                  "Where failures are saved as result files; '' for nowhere")
      ->type_name("DIR")
      ->capture_default_str();
}

/// Takes the help of --cases, --time and --max-work.
void add_extent(CLI::App& command, RunOptions& options, const char* cases, const char* time,
                const char* max_work) {
  command.add_option("--seed", options.seed, "Random by default")
      ->check(between(0, 9e18, "0 to 9e18"));
  command.add_option("--cases", options.cases, cases)->check(between(0, 1e9, "0 to 1e9"));
  command.add_option("--time", options.time, time)
      ->check(between(0, 1e8, "0 to 1e8"))
      ->excludes("--cases");
  command.add_option("--max-work", options.max_work, max_work)
      ->check(between(1e6, 1e12, "1e6 to 1e12"));
}

void add_run(CLI::App& app, RunOptions& options, int& code) {
  CLI::App& run = *app.add_subcommand("run", "Check kernels on generated cases");
  add_check_options(run, options);
  add_extent(run, options, "This many random cases over all shards, in place of the default plan",
             "Start no case after this many seconds",
             "The largest case, in multiplications; without it, production sizes run too");
  run.add_option("--shard", options.shard, "Run only shard I of N, counting from 1")
      ->type_name("I/N");
  run.add_option("--shapes", options.shapes, "Further sizes to check, each NxK, MxNxK or ROWSxCOLS")
      ->delimiter(',');
  run.add_flag("--no-shrink", options.no_shrink, "Report and save failures as they are found");
  run.add_flag("--classes", options.lists_classes,
               "Count the cases in each class and on each path");
  run.callback([&] { code = run_command(options); });
}

void add_fuzz(CLI::App& app, RunOptions& options, int& code) {
  CLI::App& fuzz = *app.add_subcommand(
      "fuzz", "Mutate cases toward new branches of a plug-in's PTX, on the emulator");
  options.device.kind = DeviceChoice::Kind::cpu;
  options.fuzzes = true;
  options.max_work = kFuzzedWork;
  add_check_options(fuzz, options);
  fuzz.get_option("--plugin")->required();
  add_extent(fuzz, options, "This many cases",
             "Start no case after this many seconds; 60 by default",
             "The largest case, in multiplications; 2e6 by default");
  fuzz.callback([&] {
    if (!options.cases && !options.time) options.time = 60;
    code = run_command(options);
  });
}

void add_replay(CLI::App& app, ReplayOptions& options, int& code) {
  CLI::App& replay =
      *app.add_subcommand("replay", "Check one case, a file of cases, or those of a record");
  add_check_options(replay, options);
  replay.add_option("case", options.words, "A case line, a file of them, or RECORD.json")
      ->required();
  replay.add_flag("--shrink", options.shrink, "Shrink what fails");
  // For `sanitize` alone, so the help leaves it out.
  replay.add_flag("--bare-workspace", options.bare_workspace)->group("");
  replay.callback([&] { code = replay_command(options); });
}

void add_sanitize(CLI::App& app, SanitizeOptions& options, int& code) {
  CLI::App& sanitize = *app.add_subcommand("sanitize", "Replay cases under compute-sanitizer");
  sanitize.add_option("cases", options.cases, "A file of cases, or one case in quotes")->required();
  sanitize.add_option("replay-options", options.replay_arguments, "After --, options for replay");
  sanitize.add_option("--tool", options.tools, "All four by default")
      ->check(CLI::IsMember({"memcheck", "racecheck", "initcheck", "synccheck"}))
      ->delimiter(',')
      ->allow_extra_args(false);
  sanitize
      .add_option("--suppressions", options.suppressions, "Findings that are known to be false")
      ->type_name("FILE");
  sanitize.add_option("--jobs", options.jobs, "Sanitizers that run at once")
      ->check(between(1, 256, "1 to 256"));
  add_record_options(sanitize, options);
  sanitize.callback([&] { code = sanitize_command(options); });
}

void add_compare(CLI::App& app, CompareOptions& options, int& code) {
  CLI::App& compare = *app.add_subcommand("compare", "Compare two records; exit 1 on a regression");
  compare.add_option("base", options.base, "The record to compare with")->required();
  compare.add_option("new", options.next, "The record to judge")->required();
  add_known_failures(compare, options.known_failures);
  compare.add_option("--slowdown", options.slowdown_percent, "The percentage that is tolerated")
      ->check(between(0, 1000, "0 to 1000"))
      ->capture_default_str();
  compare.add_option("--allow", options.allowed, "Changes that were made on purpose")
      ->check(CLI::IsMember({"missing", "refused", "drift", "slower"}))
      ->delimiter(',')
      ->allow_extra_args(false);
  compare.add_flag("--strict", options.strict, "Also fail if a known failure passes");
  compare.add_option("--markdown", options.markdown, "Write it as Markdown too")->type_name("FILE");
  compare.callback([&] { code = compare_command(options); });
}

void add_report(CLI::App& app, ReportOptions& options, int& code) {
  CLI::App& report = *app.add_subcommand("report", "Merge records, and write reports of them");
  report.add_option("records", options.records, "Shards, benches, and earlier runs for trends")
      ->required();
  add_record_options(report, options);
  report.add_option("--markdown", options.markdown, "Write a summary for a pull request")
      ->type_name("FILE");
  report.add_option("--html", options.html, "Write one self-contained page")->type_name("FILE");
  report.add_flag("--check", options.check, "Exit with the verdict's code, and not with 0");
  report.callback([&] { code = report_command(options); });
}

void add_verify(CLI::App& app, VerifyOptions& options, int& code) {
  CLI::App& verify = *app.add_subcommand("verify", "Check a saved result, from any library");
  verify.add_option("file", options.file, "A safetensors file of inputs and outputs")->required();
  verify
      .add_option("--arithmetic,--convention", options.arithmetic,
                  "Hold it to this one, and do not search")
      ->type_name("NAME");
  const auto add_reading = [&](const char* flag, std::vector<std::string>& words, const char* form,
                               const char* help) {
    verify.add_option(flag, words, help)->type_name(form)->allow_extra_args(false);
  };
  add_reading("--rename", options.renames, "OLD=NEW", "Read a tensor under another name");
  add_reading("--dtype", options.dtypes, "TENSOR=TYPE",
              "It holds this type, though it was saved as bytes or in a wider one");
  add_reading("--transpose", options.transposed, "TENSOR", "It was saved transposed");
  add_reading("--reciprocal", options.reciprocals, "TENSOR", "It holds the reciprocals of scales");
  add_accept(verify, options.accept_bounded);
  add_strict(verify, options.strict);
  verify.callback([&] { code = verify_command(options); });
}

void add_probe(CLI::App& app, ProbeOptions& options, int& code) {
  CLI::App& probe =
      *app.add_subcommand("probe", "Compare tensor-core instructions with their models");
  add_device(probe, options.device);
  probe.add_option("--outputs", options.outputs, "For each instruction; 1e7 on a GPU, else 2e5")
      ->check(between(1, 1e13, "1 to 1e13"));
  probe.add_option("--record", options.record, "Also save a few as result files")->type_name("DIR");
  probe.callback([&] { code = probe_command(options); });
}

void add_bench(CLI::App& app, BenchOptions& options, int& code) {
  CLI::App& bench =
      *app.add_subcommand("bench", "Time our kernels against cuBLASLt and a device copy");
  auto* const suite =
      bench.add_option("--suite", options.suites, "The suites to run")->type_name("GLOB");
  bench.add_option("--case", options.cases, "Time these cases, or files of cases, instead")
      ->excludes(suite);
  bench
      .add_option(
          "--rounds", options.rounds,
          "Timed launches of each side: by default 40, or 400 if the peer takes under 50 us")
      ->check(between(3, 10000, "3 to 10000"));
  bench.add_flag("--serve", options.serves, "Time each case back to back, over rotating weights")
      ->needs("--case");
  bench.add_flag("--sweep", options.sweep, "Also time each tile, split and multicast");
  bench.add_option("--json", options.json, "Write a bench record")->type_name("FILE");
  bench.callback([&] { code = bench_command(options); });
}

void add_selftest(CLI::App& app, SelftestOptions& options, int& code) {
  CLI::App& selftest =
      *app.add_subcommand("selftest", "Plant faults in our kernels, and see that each is caught");
  add_device(selftest, options.device);
  selftest.add_option("--fault", options.faults, "The faults to plant")->type_name("GLOB");
  selftest.add_option("--seed", options.seed, "Of the generated cases")
      ->check(between(0, 9e18, "0 to 9e18"))
      ->capture_default_str();
  selftest.add_option("--cases", options.cases, "Cases after which a fault has survived")
      ->check(between(1, 1e9, "1 to 1e9"))
      ->capture_default_str();
  selftest.add_option("--jobs", options.jobs, "Worker processes")
      ->check(between(1, 256, "1 to 256"));
  selftest.add_option("--ptx", options.ptx, "Run the faulty kernels from this library's PTX")
      ->type_name("LIB.so");
  selftest.callback([&] { code = selftest_command(options); });
}

std::string include_directory() {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  const std::filesystem::path folder = program.parent_path().parent_path() / "include";
  if (!exists(folder / "fp8check/plugin.h"))
    throw InputError("the headers are not installed beside the program, in " + folder.string());
  return folder;
}

int run_program(int argc, char** argv) {
  CLI::App app("Checks FP8 GPU kernels with a tolerance of zero.", "fp8check");
  app.set_version_flag("--version", FP8CHECK_VERSION);
  app.add_flag_callback(
      "--include-dir", [] { throw CLI::CallForVersion(include_directory(), 0); },
      "Print the folder that holds <fp8check/plugin.h>, and exit");
  app.add_flag_callback(
      "--runtime-dir", [] { throw CLI::CallForVersion(stand_in_directory(), 0); },
      "Print the folder that holds the emulator's libcudart, and exit");
  app.footer(
      "Exit codes: 0 exact, 1 wrong or incomplete, 2 bad usage or input or unsupported, "
      "3 only bounded, 77 no GPU.");
  app.require_subcommand(0, 1);

  int code = kExitExact;
  RunOptions run;
  RunOptions fuzz;
  ReplayOptions replay;
  SanitizeOptions sanitize;
  CompareOptions compare;
  ReportOptions report;
  VerifyOptions verify;
  ProbeOptions probe;
  BenchOptions bench;
  SelftestOptions selftest;
  add_run(app, run, code);
  add_fuzz(app, fuzz, code);
  add_replay(app, replay, code);
  add_verify(app, verify, code);
  add_probe(app, probe, code);
  add_bench(app, bench, code);
  add_sanitize(app, sanitize, code);
  add_compare(app, compare, code);
  add_report(app, report, code);
  add_selftest(app, selftest, code);
  std::vector<std::string> plugins;
  CLI::App& list =
      *app.add_subcommand("list", "Show the kernels, the keys of a case, and the arithmetics");
  add_plugins(list, plugins);
  list.callback([&] { code = list_command(plugins); });
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kExitExact : kExitUsage;
  }
  if (!app.get_subcommands().empty()) return code;
  std::cerr << app.help();
  return kExitUsage;
}

}  // namespace
}  // namespace fp8check::harness

int main(int argc, char** argv) {
  using namespace fp8check::harness;
  use_the_gpu_from_ctest();
  try {
    return run_program(argc, argv);
  } catch (const NoGpu& error) {
    std::cerr << "fp8check: no GPU: " << error.what() << "\n";
    return kExitNoGpu;
  } catch (const std::exception& error) {
    std::cerr << "fp8check: " << error.what() << "\n";
    return kExitUsage;
  }
}
