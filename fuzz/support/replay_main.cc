// Stands in for libFuzzer: runs a target on each file of a folder, or on each line of a file.
#include <fmt/core.h>

#include <sstream>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "support/support.h"

namespace fp8check::harness {
namespace {

constexpr size_t kMaxBytes = size_t{64} << 20;

std::vector<std::string> read_corpus(const std::filesystem::path& path) {
  std::vector<std::string> inputs;
  if (is_directory(path)) {
    for (const auto& file : std::filesystem::directory_iterator(path)) {
      inputs.push_back(read_file(file, kMaxBytes));
    }
  } else {
    std::istringstream lines(read_file(path, kMaxBytes));
    for (std::string line; std::getline(lines, line);) inputs.push_back(line);
  }
  return inputs;
}

/// A corpus that its target has outgrown would pass without testing anything.
int replay(const std::filesystem::path& corpus) {
  const std::vector<std::string> inputs = read_corpus(corpus);
  for (const std::string& input : inputs) {
    if (LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size()) != 0) {
      throw InputError("the target has no use for " + in_quotes(input));
    }
  }
  if (inputs.empty()) throw InputError(corpus.string() + " holds no inputs");
  fmt::print("{} inputs, no finding\n", inputs.size());
  return kExitExact;
}

}  // namespace
}  // namespace fp8check::harness

int main(int argc, char** argv) {
  using namespace fp8check::harness;
  try {
    if (argc != 2) throw InputError("give one corpus to replay; to fuzz, run ci/fuzz.sh");
    return replay(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
    return kExitUsage;
  }
}
