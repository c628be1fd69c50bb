#include "cli/catalogue.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "adapters/plugin.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/selftest/planted.h"
#include "engine/target.h"
#include "ops/registry.h"

namespace fp8check::harness {

Catalogue::Catalogue(std::string glob, const std::vector<std::string>& plugins,
                     const DeviceChoice& device)
    : glob_(std::move(glob)),
      loaded_(load_plugins(plugins, !plugins.empty() && Target::is_emulated(device))) {}

Subjects Catalogue::chosen() const {
  Subjects found;
  for (const Subject& subject : loaded_.empty() ? all_subjects() : loaded_) {
    const bool by_default = !subject.is_peer || !loaded_.empty();
    if (glob_.empty() ? by_default : fnmatch(glob_.c_str(), subject.name.c_str(), 0) == 0) {
      found.push_back(&subject);
    }
  }
  if (found.empty())
    throw InputError(fmt::format("no kernel matches {}; see `fp8check list`", in_quotes(glob_)));
  return found;
}

const Subject& Catalogue::named(const std::string& name) const {
  const auto found = std::ranges::find(loaded_, name, &Subject::name);
  return found != loaded_.end() ? *found : find_subject_or_planted(name);
}

bool Catalogue::is_for_the_host() const {
  DeviceInfo gpu;
  gpu.is_gpu = true;
  const auto is_device_code = [&](const Subject& subject) {
    return subject.is_interpreted || subject.runs_on(gpu);
  };
  return !loaded_.empty() && std::ranges::none_of(loaded_, is_device_code);
}

}  // namespace fp8check::harness
