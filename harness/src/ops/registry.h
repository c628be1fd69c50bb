// Every operation. The rest of the harness reaches ops/ through this header alone.
#pragma once

#include <filesystem>

#include "ops/module.h"

namespace fp8check::harness {

const std::vector<Module>& all_modules();
const Module& module_of(const Operation& operation);
/// Throws InputError if there is none of that name.
const Operation& find_operation(std::string_view name);

/// The subjects of every module, over these kernels.
std::vector<Subject> make_subjects(KernelSource kernels);
/// The kernels as they are built. Whatever calls this, or the next two, links all of them.
const kernels::KernelLibrary& built_in_kernels(bool on_gpu);
const std::vector<Subject>& all_subjects();
/// Throws InputError if there is none of that name.
const Subject& find_subject(std::string_view name);

/// The keys that our subjects add to an operation's.
const Keys& keys_of_our_subjects(const Operation& operation);

/// A line may have the keys of our subjects and of `others`. Throws InputError, naming the key or
/// value at fault.
Case parse_case(std::string_view line, std::span<const Subject> others = {});
/// A file of cases, one a line. An InputError names the first line at fault.
std::vector<Case> read_case_file(const std::filesystem::path& path,
                                 std::span<const Subject> others = {});
/// The cases of a command-line argument, which is either a file's name or itself a case.
std::vector<Case> read_cases(const std::string& argument, std::span<const Subject> others = {});

}  // namespace fp8check::harness
