#include "ptx/compile/builder.h"

#include <fmt/core.h>

#include "ptx/compile/passes.h"
#include "ptx/compile/sources.h"
#include "ptx/instructions/opcodes.h"

namespace fp8check::emulator::ptx {
namespace {

constexpr size_t kMaxParameterBytes = 32'764;
constexpr size_t kMaxLocalBytes = size_t{512} << 10;
constexpr size_t kMaxSharedBytes = size_t{1} << 20;
constexpr size_t kMaxSlots = size_t{1} << 20;
constexpr size_t kMaxSteps = size_t{1} << 23;

constexpr size_t align_up(size_t size, size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

/// Puts a variable after `used` bytes, and returns where.
template <class Size>
size_t append(Size& used, const Variable& variable, size_t limit, const char* space) {
  const size_t offset = align_up(used, variable.alignment);
  if (offset + variable.bytes > limit)
    throw Unreadable(fmt::format("the kernel has over {} bytes of {}", limit, space));
  used = static_cast<Size>(offset + variable.bytes);
  return offset;
}

}  // namespace

Builder::Builder(const ModuleSyntax& of_module, const Function& kernel, ModuleData& data,
                 Program& into)
    : module(of_module), program(into), kernel_(kernel), data_(data) {
  program.name = kernel.name;
  program.signature = kernel.signature;
  add_slots(1);
  lay_out_parameters();
}

void Builder::lay_out_parameters() {
  std::vector<size_t> offsets;
  size_t bytes = 0;
  size_t alignment = 16;
  for (const Variable& parameter : kernel_.parameters) {
    offsets.push_back(append(bytes, parameter, kMaxParameterBytes, "parameters"));
    alignment = std::max(alignment, parameter.alignment);
    program.signature.parameter_bytes.push_back(parameter.bytes);
  }
  program.all_parameters = program.keep(AlignedBytes(align_up(bytes, 16), alignment))->get();
  for (size_t i = 0; i < offsets.size(); ++i)
    program.parameters.push_back(
        program.all_parameters.subspan(offsets[i], kernel_.parameters[i].bytes));
}

Slot Builder::add_slots(size_t count) {
  const size_t first = program.first_file.size();
  if (first + count > kMaxSlots)
    throw Unreadable(fmt::format("the kernel has over {} registers and constants", kMaxSlots));
  program.first_file.resize(first + count);
  return first;
}

Slot Builder::add_special(std::function<Word(const State&)> value) {
  return program.specials.emplace_back(Program::Special{add_slots(1), std::move(value)}).slot;
}

Slot Builder::constant(Word value) {
  const auto [found, is_new] = constants_.try_emplace(value);
  if (is_new) {
    found->second = add_slots(1);
    program.first_file.back() = value;
  }
  return found->second;
}

Slot Builder::special(std::string_view name, int component) {
  if (const auto found = specials_.find({name, component}); found != specials_.end())
    return found->second;
  auto value = special_register(name, component, program.signature);
  if (!value) throw Unmodelled{fmt::format("the operand {}", name)};
  return specials_[{name, component}] = add_special(std::move(value));
}

std::span<std::byte> Builder::kernel_parameter(const Variable& variable) const {
  const std::vector<Variable>& all = kernel_.parameters;
  const auto found = std::ranges::find(all, &variable, [](const Variable& each) { return &each; });
  return found == all.end() ? std::span<std::byte>() : program.parameters[found - all.begin()];
}

size_t Builder::local_offset(const Variable& variable) {
  const auto [found, is_new] = local_offsets_.try_emplace(&variable);
  if (is_new) found->second = append(program.local_bytes, variable, kMaxLocalBytes, "local memory");
  return found->second;
}

Slot Builder::address_of(const Variable& variable) {
  if (variable.space == Space::global || variable.space == Space::constant) {
    return constant(std::bit_cast<Word>(data_.bytes_of(variable).data()));
  }
  if (variable.space != Space::shared) {
    const std::span<std::byte> parameter = kernel_parameter(variable);
    return constant(parameter.empty() ? kLocalWindow | local_offset(variable)
                                      : std::bit_cast<Word>(parameter.data()));
  }
  const auto [found, is_new] = shared_addresses_.try_emplace(&variable);
  if (!is_new) return found->second;
  int64_t& used = program.signature.static_shared_bytes;
  if (variable.bytes == 0) {
    dynamic_alignment_ = std::max(dynamic_alignment_, variable.alignment);
    found->second =
        add_special([&used](const State& state) { return state.rank_bits + kReserved + used; });
  } else {
    const size_t offset = append(used, variable, kMaxSharedBytes, "static shared memory");
    found->second =
        add_special([offset](const State& state) { return state.rank_bits + kReserved + offset; });
  }
  return found->second;
}

Label Builder::entry_of(const Function& function) {
  const auto [found, is_new] = entries_.try_emplace(&function);
  if (is_new) {
    found->second = program.keep(uint32_t{0});
    undecoded_.push_back(&function);
  }
  return found->second;
}

void Builder::decode_statement(const Statement& statement, Frame& frame,
                               const std::vector<bool>& is_accumulator) {
  std::vector<Step>& steps = program.steps;
  const size_t first = steps.size();
  Decoder decoder(*this, frame, statement);
  const bool is_guarded = statement.guard && statement.guard->kind == Operand::Kind::reg;
  if (is_guarded) steps.emplace_back();
  try {
    if (statement.guard && !is_guarded) throw Unmodelled{"a guard that is no register"};
    // ptxas makes no instruction of a mov, and Triton packs accumulators that are in flight.
    if (statement.opcode != "wgmma" && statement.opcode != "mov") {
      for_each_register(statement, [&](uint32_t id, bool is_first) {
        if (is_accumulator[id] && !is_first) check_accumulator(decoder, frame.slots[id]);
      });
    }
    decode_instruction(decoder);
    decoder.expect_nothing_left();
  } catch (const Unmodelled& unmodelled) {
    steps.resize(first + (is_guarded ? 1 : 0));
    const std::string what =
        unmodelled.what.empty() ? std::string(statement.text) : unmodelled.what;
    decoder.emit([what, site = decoder.site()](Word*, State&) { unsupported(what, site); });
  }
  if (is_guarded && steps.size() == first + 1) steps.pop_back();
  if (steps.size() == first) return;
  if (steps.size() > kMaxSteps)
    throw Unreadable(fmt::format("the kernel has over {} steps", kMaxSteps));

  program.origins.resize(steps.size(),
                         {statement.line, frame.first_source + statement.place, false});
  if (!is_guarded) return;
  program.origins[first].is_guard = true;
  steps[first] = step_of(
      [guard = frame.slots[statement.guard->id],
       skips_at = Word{statement.guard->is_negated ? 1U : 0U},
       length = steps.size() - first](const Step* step, const Word* r, State&) {
        return step + (r[guard] == skips_at ? length : 1);
      },
      program);
}

void Builder::decode_function(const Function& function, bool fuses) {
  Frame& frame = *program.keep(Frame{parse_body(module, function), {}, {}, 0});
  Body& body = frame.body;
  const int last_line = body.statements.empty() ? function.line : body.statements.back().line;
  body.statements.push_back({.opcode = "ret", .line = last_line});
  rewrite_as_ptxas(body, fuses);

  RegisterSlots slots = assign_slots(body);
  const Slot first_slot = add_slots(slots.count);
  for (Slot& slot : slots.of_register) slot += first_slot;
  frame.slots = std::move(slots.of_register);
  frame.labels = program.keep(std::vector<uint32_t>(body.labels));
  frame.first_source = program.sources.size();
  for (int place = 0; place < std::ssize(body.places); ++place)
    program.sources.push_back(source_lines(module, body, place));

  *entries_[&function] = program.steps.size();
  const std::vector<bool> is_accumulator = find_accumulators(body);
  for (const Statement& statement : body.statements) {
    if (statement.opcode == Statement::kLabel) {
      (*frame.labels)[statement.operands[0].id] = program.steps.size();
    } else {
      decode_statement(statement, frame, is_accumulator);
    }
  }
  // Its variables stay, since they are known by their addresses.
  body.statements = std::vector<Statement>();
}

void Builder::build(bool fuses) {
  entry_of(kernel_);
  while (!undecoded_.empty()) {
    const Function& function = *undecoded_.back();
    undecoded_.pop_back();
    decode_function(function, fuses);
  }
  int64_t& shared_bytes = program.signature.static_shared_bytes;
  shared_bytes = static_cast<int64_t>(align_up(shared_bytes, dynamic_alignment_));
}

std::unique_ptr<Program> build_program(const ModuleSyntax& module, const Function& kernel,
                                       ModuleData& data, bool fuses) {
  auto program = std::make_unique<Program>();
  Builder(module, kernel, data, *program).build(fuses);
  return program;
}

}  // namespace fp8check::emulator::ptx
