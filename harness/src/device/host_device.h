// CPU code runs in the caller's process, which an access to a guard page must not end.
#pragma once

namespace fp8check::harness {

/// While it lives, a guard page of `open_host()` that any thread touches is mapped, so that the
/// kernel runs on, and the device's `finish` reports it. Any other fault goes where it went before.
class GuardPageTrap {
 public:
  GuardPageTrap();
  ~GuardPageTrap();
  GuardPageTrap(const GuardPageTrap&) = delete;
  GuardPageTrap& operator=(const GuardPageTrap&) = delete;

 private:
  bool is_set_ = false;
};

}  // namespace fp8check::harness
