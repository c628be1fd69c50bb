#include "ptx/instructions/system_calls.h"

#include <fmt/printf.h>

#include <cstring>

#include "ptx/instructions/locations.h"

namespace fp8check::emulator::ptx {
namespace {

constexpr size_t kMaxStringBytes = 4096;

template <class T>
T read_generic(Word address, State& state, Site site) {
  T value;
  std::memcpy(&value,
              reach(Address{}.locate(&address, state), sizeof value, Use::read, state, site),
              sizeof value);
  return value;
}

std::string read_string(Word address, State& state, Site site) {
  if (address == 0) return "(null)";
  std::string text;
  for (char c = 0; text.size() < kMaxStringBytes &&
                   (c = read_generic<char>(address + text.size(), state, site)) != 0;)
    text += c;
  return text;
}

Word print(std::span<const Word> arguments, State& state, Site site) {
  const std::string format = read_string(arguments[0], state, site);
  Word next = arguments[1];
  const auto take = [&]<class T>(T /*type*/) {
    next = (next + sizeof(T) - 1) / sizeof(T) * sizeof(T) + sizeof(T);
    return read_generic<T>(next - sizeof(T), state, site);
  };
  const auto convert = [&](const std::string& field) {
    const char letter = field.back();
    if (letter == '%') return std::string("%");
    if (letter == 's') return fmt::sprintf(field, read_string(take(Word{}), state, site));
    if (letter == 'p') return fmt::format("{:#x}", take(Word{}));
    if (std::strchr("aAeEfFgG", letter) != nullptr) return fmt::sprintf(field, take(double{}));
    return field.find_first_of("lz") != std::string::npos ? fmt::sprintf(field, take(int64_t{}))
                                                          : fmt::sprintf(field, take(int32_t{}));
  };
  std::string text;
  for (size_t at = 0; at < format.size(); ++at) {
    const size_t end =
        format[at] == '%' ? format.find_first_not_of("#0123456789-+ .hlz", at + 1) : at;
    try {
      text += end == at || end > at + 8 ? format.substr(at, 1)
                                        : convert(format.substr(at, end + 1 - at));
    } catch (const fmt::format_error&) {
      unsupported("the format of this printf", site);
    }
    if (end <= at + 8) at = end;
  }
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
  return 0;
}

Word fail_assertion(std::span<const Word> arguments, State& state, Site site) {
  fault(Fault::Kind::trap,
        fmt::format("the assertion '{}' of {}:{} failed", read_string(arguments[0], state, site),
                    read_string(arguments[1], state, site), arguments[2]),
        site);
}

}  // namespace

SystemCall system_call(std::string_view name, size_t arguments) {
  if (name == "vprintf" && arguments == 2) return print;
  return name == "__assertfail" && arguments == 5 ? fail_assertion : nullptr;
}

}  // namespace fp8check::emulator::ptx
