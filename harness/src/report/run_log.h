// A campaign's result as a record.
#pragma once

#include "engine/campaign.h"

namespace fp8check::harness {

/// `heading` comes from begin_record. Its one part, if it has one, says how the cases were chosen.
Record record_of(Record heading, const CampaignResult& result, bool accept_bounded = false);

}  // namespace fp8check::harness
