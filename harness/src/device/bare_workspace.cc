#include "device/bare_workspace.h"

#include <algorithm>
#include <map>
#include <vector>

namespace fp8check::harness {
namespace {

class BareWorkspace : public Device {
 public:
  explicit BareWorkspace(std::unique_ptr<Device> inner) : inner_(std::move(inner)) {
    info() = inner_->info();
  }
  ~BareWorkspace() override {
    for (const Region& region : used_) inner_->release(region);
  }
  BareWorkspace(const BareWorkspace&) = delete;
  BareWorkspace& operator=(const BareWorkspace&) = delete;

  [[nodiscard]] kernels::ProbeKernels probe_kernels() const override {
    return inner_->probe_kernels();
  }
  [[nodiscard]] kernels::Stream stream() const override { return inner_->stream(); }
  Region allocate(size_t bytes) override { return inner_->allocate(bytes); }
  void release(const Region& region) override { used_.push_back(region); }

  void copy_in(void* target, const void* source, size_t bytes) override {
    auto* const to = static_cast<std::byte*>(target);
    const auto* const from = static_cast<const std::byte*>(source);
    const auto [first, last] = bare_part(to, bytes);
    if (first > 0) inner_->copy_in(to, from, first);
    if (last < bytes) inner_->copy_in(to + last, from + last, bytes - last);
    if (first < last) workspaces_.at(to + first).assign(from + first, from + last);
  }

  /// What a kernel leaves in its workspace is never judged, and to copy it would be a finding.
  void copy_out(void* target, const void* source, size_t bytes) override {
    auto* const to = static_cast<std::byte*>(target);
    const auto* const from = static_cast<const std::byte*>(source);
    const auto [first, last] = bare_part(from, bytes);
    if (first > 0) inner_->copy_out(to, from, first);
    if (last < bytes) inner_->copy_out(to + last, from + last, bytes - last);
    if (first < last) std::ranges::copy(workspaces_.at(from + first), to + first);
  }

  std::optional<DeviceFault> finish() override { return inner_->finish(); }
  Launch capture(const Launch& launch) override { return inner_->capture(launch); }
  LaunchStatus launch_behind(const Launch& launch, void* input, size_t bytes) override {
    return inner_->launch_behind(launch, input, bytes);
  }

  void expose(const std::string& name, const void* data, size_t bytes, bool writable) override {
    if (name == "workspace") workspaces_[static_cast<const std::byte*>(data)].resize(bytes);
    inner_->expose(name, data, bytes, writable);
  }
  void hide(const void* data) override { inner_->hide(data); }
  void seed_schedule(uint64_t seed) override { inner_->seed_schedule(seed); }

 private:
  /// The offsets between which a copy holds a workspace. They are equal if it holds none.
  [[nodiscard]] std::pair<size_t, size_t> bare_part(const std::byte* start, size_t bytes) const {
    const auto next = workspaces_.lower_bound(start);
    if (next == workspaces_.end() || next->first + next->second.size() > start + bytes) return {};
    return {next->first - start, next->first - start + next->second.size()};
  }

  std::unique_ptr<Device> inner_;
  std::vector<Region> used_;
  /// By address: the poison that each was to get.
  std::map<const std::byte*, std::vector<std::byte>> workspaces_;
};

}  // namespace

std::unique_ptr<Device> with_bare_workspace(std::unique_ptr<Device> device) {
  return std::make_unique<BareWorkspace>(std::move(device));
}

}  // namespace fp8check::harness
