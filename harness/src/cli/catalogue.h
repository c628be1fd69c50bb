// The kernels that a command can choose from: those of its plug-ins if it has any, or else ours.
#pragma once

#include "device/device.h"
#include "model/subject.h"

namespace fp8check::harness {

using Subjects = std::vector<const Subject*>;

class Catalogue {
 public:
  /// An empty `glob` chooses all of the plug-ins' kernels, or all of ours but the peers.
  Catalogue(std::string glob, const std::vector<std::string>& plugins, const DeviceChoice& device);

  [[nodiscard]] std::span<const Subject> loaded() const { return loaded_; }
  /// These two throw InputError if there is none.
  [[nodiscard]] Subjects chosen() const;
  [[nodiscard]] const Subject& named(const std::string& name) const;
  /// Plug-ins that hold only CPU code need no GPU, even where there is one.
  [[nodiscard]] bool is_for_the_host() const;

  /// Puts another subject in the place of a loaded one, at the same address.
  void replace(const Subject& loaded, Subject other) {
    loaded_.at(&loaded - loaded_.data()) = std::move(other);
  }

 private:
  std::string glob_;
  std::vector<Subject> loaded_;
};

}  // namespace fp8check::harness
