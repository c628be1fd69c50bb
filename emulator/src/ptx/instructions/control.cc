// Branches, calls and exits.
#include <fmt/core.h>

#include <cstring>

#include "ptx/instructions/opcodes.h"
#include "ptx/instructions/system_calls.h"

namespace fp8check::emulator::ptx {
namespace {

void count_looped(int64_t steps, State& state, Site site) {
  state.run.looped += steps;
  if (state.run.looped <= state.run.max_instructions) return;
  fault(Fault::Kind::endless_loop,
        fmt::format("endless loop: no thread has ended in {} instructions",
                    state.run.max_instructions),
        site);
}

const Step* jump(const Step* from, Label label, State& state, const Site& site) {
  const Step* const to = state.first + *label;
  if (to <= from) count_looped(from - to + 1, state, site);
  return to;
}

void branch(Decoder& in) {
  in.take("uni");
  in.emit([label = in.label_for(in.operand()), site = in.site()](
              const Step* step, Word*, State& state) { return jump(step, label, state, site); });
}

void branch_by_index(Decoder& in) {
  in.require("idx");
  in.take("uni");
  const Slot index = in.source(kU32);
  std::vector<Label> labels;
  for (const Operand& target : in.operand().parts) labels.push_back(in.label_for(target));
  in.emit([=, site = in.site()](const Step* step, const Word* r, State& state) {
    const auto chosen = static_cast<uint32_t>(r[index]);
    if (chosen >= labels.size())
      fault(Fault::Kind::out_of_bounds, "its index is past its table of labels", site);
    return jump(step, labels[chosen], state, site);
  });
}

/// A parameter or a result, in local memory.
struct Passed {
  size_t of_caller;
  size_t of_callee;
  size_t bytes;
};

std::vector<Passed> take_passed(Decoder& in, const Operand& list,
                                const std::vector<Variable>& declared) {
  require(list.parts.size() == declared.size());
  std::vector<Passed> passed;
  for (size_t i = 0; i < declared.size(); ++i) {
    const Variable* const given = list.parts[i].variable;
    require(given != nullptr && given->space == Space::parameter &&
            in.builder.kernel_parameter(*given).empty());
    passed.push_back({in.builder.local_offset(*given), in.builder.local_offset(declared[i]),
                      std::min(given->bytes, declared[i].bytes)});
  }
  return passed;
}

void call_driver(Decoder& in, std::string_view name, const std::vector<Passed>& arguments,
                 const std::vector<Passed>& results) {
  const SystemCall function = system_call(name, arguments.size());
  if (function == nullptr) throw Unmodelled{fmt::format("a call of {}", name)};
  in.emit([=, site = in.site()](Word*, State& state) {
    std::vector<Word> values(arguments.size());
    for (size_t i = 0; i < values.size(); ++i)
      std::memcpy(&values[i], state.local.data() + arguments[i].of_caller,
                  std::min(arguments[i].bytes, sizeof(Word)));
    const Word value = function(values, state, site);
    for (const Passed& result : results)
      std::memcpy(state.local.data() + result.of_caller, &value,
                  std::min(result.bytes, sizeof value));
  });
}

void call(Decoder& in) {
  in.take("uni");
  const Operand none;
  const Operand& result_list = in.peek().kind == Operand::Kind::list ? in.operand() : none;
  const auto found = in.builder.module.functions.find(in.operand().name);
  if (found == in.builder.module.functions.end() || found->second.is_kernel)
    throw Unmodelled{"a call through a pointer"};
  const Function& callee = found->second;
  const std::vector<Passed> results = take_passed(in, result_list, callee.results);
  const std::vector<Passed> arguments =
      take_passed(in, in.operands_left() > 0 ? in.operand() : none, callee.parameters);
  if (callee.body.empty()) return call_driver(in, callee.name, arguments, results);

  in.emit([=, &callee, entry = in.builder.entry_of(callee), site = in.site()](const Step* step,
                                                                              Word*, State& state) {
    if (std::ranges::count(state.calls, &callee, &State::Call::callee) > 0)
      unsupported("recursion", site);
    count_looped(1, state, site);
    std::byte* const local = state.local.data();
    for (const Passed& each : arguments)
      std::memmove(local + each.of_callee, local + each.of_caller, each.bytes);
    state.calls.push_back({&callee, step + 1});
    return state.first + *entry;
  });
  in.emit([results](Word*, State& state) {
    std::byte* const local = state.local.data();
    for (const Passed& each : results)
      std::memmove(local + each.of_caller, local + each.of_callee, each.bytes);
  });
}

void return_or_exit(Decoder& in) {
  in.take("uni");
  in.emit([exits = in.opcode() == "exit"](const Step*, Word*, State& state) -> const Step* {
    if (exits || state.calls.empty()) return nullptr;
    const Step* const next = state.calls.back().next;
    state.calls.pop_back();
    return next;
  });
}

void trap(Decoder& in) {
  in.emit(
      [site = in.site()](Word*, State&) { fault(Fault::Kind::trap, "the kernel trapped", site); });
}

}  // namespace

Opcodes control_opcodes() {
  return {{"bra", branch},          {"brkpt", trap},     {"brx", branch_by_index}, {"call", call},
          {"exit", return_or_exit}, {"pmevent", ignore}, {"ret", return_or_exit},  {"trap", trap}};
}

}  // namespace fp8check::emulator::ptx
