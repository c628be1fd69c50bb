#include "device/stand_in.h"

#include <dlfcn.h>

#include "base/errors.h"
#include "base/text.h"
#include "fp8check/emulator/stand_in.h"

namespace fp8check::harness {

namespace {

std::filesystem::path installed_stand_ins() {
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe");
  return program.parent_path().parent_path() / "lib/fp8check";
}

}  // namespace

bool has_stand_ins() { return exists(installed_stand_ins() / "libcuda.so.1"); }

std::filesystem::path stand_in_directory() {
  if (has_stand_ins()) return installed_stand_ins();
  throw InputError("the emulator's CUDA runtime is not in " + installed_stand_ins().string());
}

void load_stand_ins() {
  for (const char* name : {"libcudart.so.12", "libcudart.so.13", "libcuda.so.1"}) {
    if (dlopen((stand_in_directory() / name).c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr)
      throw InputError(printable(dlerror()));
  }
}

bool attach_stand_in(void* library) {
  const auto attach = reinterpret_cast<decltype(&fp8check_attach_stand_in)>(
      dlsym(library, "fp8check_attach_stand_in"));
  if (attach == nullptr) return false;
  if (attach(FP8CHECK_VERSION, emulator::Machine::current_or_null)) return true;
  throw InputError("the stand-in runtime is not that of fp8check " FP8CHECK_VERSION);
}

}  // namespace fp8check::harness
