#include "faults.h"

#include <fmt/format.h>

#include "cluster.h"

namespace fp8check::emulator {

std::string describe(Site site) {
  if (site.kind == Site::Kind::ptx) return fmt::format("{}PTX line {}", site.file, site.line);
  const std::string_view path = site.file;
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), site.line);
}

std::string describe_block(uint32_t block) {
  const Grid& grid = Cluster::current().launch.grid;
  if (grid.shape[1] <= 1 && grid.shape[2] <= 1) return std::to_string(block);
  return fmt::format("({})", fmt::join(grid.block_index(block), ", "));
}

std::string describe(Site site, uint32_t block, uint32_t thread) {
  return fmt::format("{} (block {}, thread {})", describe(site), describe_block(block), thread);
}

void fault(Fault::Kind kind, const std::string& what, Site site, uint32_t block, uint32_t thread) {
  throw FaultError(kind, describe(site, block, thread) + ": " + what);
}

void fault(Fault::Kind kind, const std::string& what, Site site) {
  fault(kind, what, site, coordinates().block.x, coordinates().thread.x);
}

void unsupported(const std::string& what, Site site) {
  throw FaultError(Fault::Kind::unsupported,
                   fmt::format("{}: the emulator does not model {}. Check this kernel on a GPU, or "
                               "keep to the instructions that docs/ptx.md lists.",
                               describe(site), what));
}

}  // namespace fp8check::emulator
