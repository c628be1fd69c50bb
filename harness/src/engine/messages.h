// What crosses between the parent and its children.
#pragma once

#include <nlohmann/json.hpp>

#include "base/child.h"
#include "base/errors.h"
#include "engine/check.h"

namespace fp8check::harness {

using Json = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ErrorMap, tensor, rows, cols, cell_rows, cell_cols, cells,
                                   tile_rows, tile_cols)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Outcome, verdict, arithmetic, detail, maps, diagnosis, paths,
                                   digest, device_lost)

inline void send_json(const Channel& channel, const Json& message) {
  channel.send(message.dump(-1, ' ', false, Json::error_handler_t::replace));
}

/// In a child: runs `work`, and hands any exception to the parent.
template <class Work>
void forward_errors(const Channel& channel, Work work) {
  try {
    work();
  } catch (const NoGpu& error) {
    send_json(channel, {{"error", error.what()}, {"no_gpu", true}});
  } catch (const std::bad_alloc&) {
    send_json(channel, {{"error", "this machine has too little memory"}});
  } catch (const std::exception& error) {
    send_json(channel, {{"error", error.what()}});
  }
}

/// In the parent: parses a message, and throws what the child threw.
inline Json parse_message(const std::string& text) {
  Json message = Json::parse(text);
  if (message.contains("no_gpu")) throw NoGpu(message["error"]);
  if (message.contains("error")) throw InputError(message["error"]);
  return message;
}

}  // namespace fp8check::harness
