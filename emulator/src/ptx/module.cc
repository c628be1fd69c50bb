// Launches a module's kernels.
#include <fmt/format.h>

#include <cstring>

#include "ptx/compile/builder.h"
#include "ptx/compile/sources.h"

namespace fp8check::emulator::ptx {
namespace {

constexpr uint64_t kMaxBlocks = uint64_t{1} << 24;

/// It wraps only for sizes that are refused anyway.
uint64_t volume(const Dims& dims) { return uint64_t{dims[0]} * dims[1] * dims[2]; }

bool fits(const Dims& dims, const Dims& limits) {
  return std::ranges::equal(
      dims, limits, [](uint32_t size, uint32_t limit) { return size >= 1 && size <= limit; });
}

std::string as_text(const Dims& dims) { return fmt::format("{}", fmt::join(dims, " x ")); }

Dims cluster_of(const Signature& signature, const LaunchShape& shape) {
  if (shape.cluster != Dims{}) return shape.cluster;
  return signature.cluster != Dims{} ? signature.cluster : Dims{1, 1, 1};
}

void run_thread(const Program& program, Run& run, std::span<uint64_t> hits) {
  if (run.spare_files.empty()) run.spare_files.emplace_back();
  std::vector<Word> file = std::move(run.spare_files.back());
  run.spare_files.pop_back();
  file = program.first_file;

  const Step* const first = program.steps.data();
  State state{run, first, shared_base() & ~kOffsetMask, std::vector(program.local_bytes, kPoison)};
  Word* const registers = file.data();
  for (const Program::Special& special : program.specials)
    registers[special.slot] = special.value(state);
  if (hits.empty()) {
    for (const Step* step = first; step != nullptr;) step = step->run(step, registers, state);
  } else {
    for (const Step* step = first; step != nullptr; step = step->run(step, registers, state))
      ++hits[step - first];
  }
  run.looped = 0;
  run.spare_files.push_back(std::move(file));
}

}  // namespace

std::string Signature::objection(const LaunchShape& shape, const Config& config) const {
  if (!fits(shape.grid, {0x7FFFFFFF, 65535, 65535})) return "its grid is " + as_text(shape.grid);
  const auto threads = static_cast<int64_t>(volume(shape.block));
  if (!fits(shape.block, {1024, 1024, 64}) || threads > max_threads)
    return fmt::format("its block is {}, and may have 1 to {} threads", as_text(shape.block),
                       max_threads);
  if (block != Dims{} && block != shape.block)
    return fmt::format("its block is {} but must be {}", as_text(shape.block), as_text(block));
  const int64_t shared_bytes = static_shared_bytes + shape.dynamic_shared_bytes;
  if (shape.dynamic_shared_bytes < 0 || shared_bytes > config.max_shared_bytes()) {
    return fmt::format("it asks for {} bytes of shared memory, and sm_{} has {}", shared_bytes,
                       config.architecture, config.max_shared_bytes());
  }
  const Dims used = cluster_of(*this, shape);
  const auto divides = [](uint32_t side, uint32_t blocks) { return blocks % side == 0; };
  if (!fits(used, {16, 16, 16}) || volume(used) > (config.architecture < 90 ? 1 : 16) ||
      !std::ranges::equal(used, shape.grid, divides) || (cluster != Dims{} && used != cluster)) {
    return fmt::format("a grid of {} cannot have clusters of {}", as_text(shape.grid),
                       as_text(used));
  }
  const uint64_t resident = config.multiprocessors * config.blocks_per_multiprocessor(
                                                         static_cast<int>(threads), shared_bytes);
  if (shape.is_cooperative && volume(shape.grid) > resident)
    return fmt::format("it is cooperative, and the GPU holds at most {} of its blocks", resident);
  return {};
}

struct Module::Parts {
  std::string text;
  bool fuses;
  ModuleSyntax syntax = parse_module(text);
  ModuleData data{syntax};
  std::map<std::string, std::unique_ptr<Program>> programs = {};
  std::optional<Coverage> all_lines = {};

  Program& program(const std::string& name) {
    if (const auto found = programs.find(name); found != programs.end()) return *found->second;
    const auto kernel = syntax.functions.find(name);
    if (kernel == syntax.functions.end() || !kernel->second.is_kernel ||
        kernel->second.body.empty())
      throw Unreadable("the PTX has no kernel " + name);
    return *programs.emplace(name, build_program(syntax, kernel->second, data, fuses))
                .first->second;
  }

  void cover(const Program& launched, std::span<const uint64_t> hits, Coverage& coverage) {
    if (!all_lines) all_lines = lines_in(syntax);
    for (const auto& [file, lines] : all_lines->lines)
      coverage.lines[file].insert(lines.begin(), lines.end());
    add_coverage(launched, hits, coverage);
  }
};

Module::Module(std::string text, bool fuses) : parts_(new Parts{std::move(text), fuses}) {}
Module::~Module() = default;

std::vector<std::string> Module::kernels() const {
  std::vector<std::string> names;
  for (const auto& [name, function] : parts_->syntax.functions) {
    if (function.is_kernel && !function.body.empty()) names.emplace_back(name);
  }
  return names;
}

const Signature& Module::signature(const std::string& kernel) {
  return parts_->program(kernel).signature;
}

std::span<std::byte> Module::variable(const std::string& name) {
  const auto found = parts_->syntax.variables.find(name);
  if (found == parts_->syntax.variables.end()) throw Unreadable("the PTX has no variable " + name);
  return parts_->data.bytes_of(found->second);
}

void Module::launch(const std::string& kernel, const LaunchShape& shape,
                    const void* const* arguments) {
  Machine& machine = Machine::current();
  ++machine.launches_of_ptx;
  const Program& program = parts_->program(kernel);
  const Signature& declared = program.signature;
  if (const std::string why = declared.objection(shape, machine.config()); !why.empty())
    return machine.record_fault({Fault::Kind::launch, "a GPU would refuse the launch: " + why});
  if (volume(shape.grid) > kMaxBlocks)
    throw Unreadable(fmt::format("its grid has over {} blocks", kMaxBlocks));
  for (size_t i = 0; i < program.parameters.size(); ++i)
    std::memcpy(program.parameters[i].data(), arguments[i], program.parameters[i].size());

  Run run{shape, machine.config().max_instructions,
          std::bit_cast<Word>(program.all_parameters.data())};
  ScopedMappings mappings(machine);
  mappings.add("the kernel's parameters", program.all_parameters, false);
  if (shape.is_cooperative)
    mappings.add("the grid's barrier", as_bytes(std::span(run.workspace)), true);
  parts_->data.map_into(mappings);

  const Dims cluster = cluster_of(declared, shape);
  std::vector<uint64_t> hits(machine.coverage ? program.steps.size() : 0);
  run_grid(
      {.blocks = static_cast<int>(volume(shape.grid)),
       .threads = static_cast<int>(volume(shape.block)),
       .shared_bytes = static_cast<int>(declared.static_shared_bytes + shape.dynamic_shared_bytes),
       .cluster = static_cast<int>(volume(cluster)),
       .is_dependent = shape.is_dependent,
       .is_strict = false,
       .shape = shape.grid,
       .cluster_shape = cluster},
      [&] { run_thread(program, run, hits); });
  if (machine.coverage) parts_->cover(program, hits, *machine.coverage);
}

}  // namespace fp8check::emulator::ptx
