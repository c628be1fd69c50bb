// Messages are CBOR, which carries any bytes as they are.
#include "engine/messages.h"

#include <nlohmann/json.hpp>

#include "base/errors.h"

namespace nlohmann {

template <>
struct adl_serializer<fp8check::reference::Matrix> {
  using Matrix = fp8check::reference::Matrix;

  static void to_json(json& out, const Matrix& matrix) {
    const auto* const bytes = reinterpret_cast<const char*>(matrix.bytes().data());
    out = {matrix.type(), matrix.rows(), matrix.cols(), std::string(bytes, matrix.bytes().size())};
  }
  static void from_json(const json& in, Matrix& matrix) {
    matrix = Matrix(in[0], in[1], in[2]);
    in[3].get_ref<const std::string&>().copy(reinterpret_cast<char*>(matrix.data()),
                                             matrix.bytes().size());
  }
};

template <class T>
struct adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    if (value) out = *value;
  }
  static void from_json(const json& in, std::optional<T>& value) {
    if (!in.is_null()) value = in.get<T>();
  }
};

}  // namespace nlohmann

namespace fp8check::emulator {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Coverage, branches, lines)
}

namespace fp8check::harness {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ErrorMap, tensor, rows, cols, cell_rows, cell_cols, cells,
                                   tile_rows, tile_cols)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Warning, habit, example)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Path, group, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tuned, name, configs, used, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Jit, compiles, seconds, tuned)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, verdict, arithmetic, detail, maps, diagnosis, warnings,
                                   fault, conjecture, failure, paths, digest, device_lost, outputs,
                                   jit, launched_ptx, coverage, probe)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Keep, failure_as, outputs, judgement, coverage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Watched, is_on, detour)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, subject, line, keep, to_compile)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceInfo, is_gpu, name, architecture, multiprocessors, driver,
                                   mma, wgmma)

namespace {

void send_as(const Channel& channel, const char* kind, const nlohmann::json& contents) {
  std::string bytes;
  nlohmann::json::to_cbor(nlohmann::json::array({kind, contents}), bytes);
  channel.send(bytes);
}

}  // namespace

void send(const Channel& channel, const Message& message) {
  if (const auto* request = std::get_if<Request>(&message))
    return send_as(channel, "request", *request);
  if (const auto* outcome = std::get_if<Outcome>(&message))
    return send_as(channel, "outcome", *outcome);
  if (const auto* info = std::get_if<DeviceInfo>(&message))
    return send_as(channel, "device", *info);
  send_as(channel, "watched", std::get<Watched>(message));
}

std::optional<Message> receive(const Channel& channel) {
  const std::optional<std::string> bytes = channel.receive();
  if (!bytes) return std::nullopt;
  const nlohmann::json message = nlohmann::json::from_cbor(*bytes);
  const nlohmann::json& kind = message[0];
  const nlohmann::json& contents = message[1];
  if (kind == "no GPU") throw NoGpu(contents);
  if (kind == "unsupported") throw Unsupported(contents);
  if (kind == "error") throw InputError(contents);
  if (kind == "request") return contents.get<Request>();
  if (kind == "outcome") return contents.get<Outcome>();
  if (kind == "device") return contents.get<DeviceInfo>();
  return contents.get<Watched>();
}

void forward_errors(const Channel& channel, const std::function<void()>& work) {
  try {
    work();
  } catch (const NoGpu& error) {
    send_as(channel, "no GPU", error.what());
  } catch (const Unsupported& error) {
    send_as(channel, "unsupported", error.what());
  } catch (const std::bad_alloc&) {
    send_as(channel, "error", "this machine has too little memory");
  } catch (const std::exception& error) {
    send_as(channel, "error", error.what());
  }
}

}  // namespace fp8check::harness
