// The parts of wgmma that PTX is run with. There it completes for a whole warpgroup at once.
#pragma once

#include "threads.h"

namespace fp8check::emulator {

void check_wgmma_may_start(Site site);
/// Copies 32 bytes for each of its rows. It checks bounds, and no races.
void read_operand(const SharedOperand& operand, uint8_t* rows, Site site);

/// For the last lane of a warp to issue a wgmma. An operand in registers has no rows.
void start_wgmma_reads(const std::array<SharedOperand, 2>& operands, Site site);
/// Waits until each warp has issued `count` of them in all, and completes those.
void wait_for_wgmma_reads(uint64_t count, Site site);

}  // namespace fp8check::emulator
