// Runs the program that was built beside the tests.
#pragma once

#include <sys/wait.h>

#include "base/scratch.h"
#include "base/text.h"

namespace fp8check::harness {

inline std::filesystem::path program_path() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("fp8check");
}

/// Such as a plug-in, which lies beside the program.
inline std::string built_file(const std::string& name) {
  return program_path().replace_filename(name);
}

struct ProgramRun {
  int code;
  std::string output;  ///< Both streams.
};

/// `prefix` goes before the program in a shell's command.
inline ProgramRun run_program(const std::string& arguments, const std::string& prefix = "") {
  const Scratch scratch;
  const std::string command = prefix + " '" + program_path().string() + "' " + arguments + " > " +
                              scratch.path("output") + " 2>&1";
  const int status = std::system(command.c_str());
  return {WEXITSTATUS(status), read_file(scratch.path("output"), 1 << 26)};
}

}  // namespace fp8check::harness
