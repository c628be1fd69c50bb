// A finished run as JSON, and as JUnit XML. docs/formats.md describes them.
#pragma once

#include "run/campaign.h"

namespace fp8check::harness {

struct RunRecord {
  const DeviceInfo& device;
  const CampaignResult& result;
  std::optional<int64_t> seed = {};  ///< Nothing for a replay.
  std::string shard = "1/1";
  bool accepts_bounded = false;
};

std::string to_json(const RunRecord& record);
std::string to_junit(const RunRecord& record);

}  // namespace fp8check::harness
