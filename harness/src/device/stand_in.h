// The libraries that stand in for CUDA's own, and send a program's launches to the emulator.
#pragma once

#include <filesystem>

namespace fp8check::harness {

/// Not if the program was copied alone.
bool has_stand_ins();
/// Beside the program. Throws InputError if they are not there.
std::filesystem::path stand_in_directory();

/// A library that is loaded after this, and asks for CUDA's by name, gets these.
void load_stand_ins();

/// Whether `library`, a handle for dlsym, uses a stand-in. If so, its launches go from now on to
/// the emulator that is current.
bool attach_stand_in(void* library);

}  // namespace fp8check::harness
