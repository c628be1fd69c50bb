// What run records and bench records share.
#pragma once

#include <nlohmann/json.hpp>

#include "device/device.h"

namespace fp8check::harness {

using OrderedJson = nlohmann::ordered_json;

inline constexpr int kFormatVersion = 1;

inline OrderedJson record_header(std::string_view kind, const DeviceInfo& device) {
  const auto model = [](const std::optional<reference::Instruction>& found) {
    return found ? OrderedJson(name_of(*found)) : OrderedJson();
  };
  return {{"format_version", kFormatVersion},
          {"kind", kind},
          {"fp8check", FP8CHECK_VERSION},
          {"device",
           {{"kind", device.is_gpu ? "cuda" : "cpu"},
            {"name", device.name},
            {"architecture", device.architecture},
            {"driver", device.driver},
            {"mma_model", model(device.mma)},
            {"wgmma_model", model(device.wgmma)}}}};
}

inline std::string record_text(const OrderedJson& record) {
  return record.dump(1, ' ', false, OrderedJson::error_handler_t::replace) + "\n";
}

}  // namespace fp8check::harness
