// The lines of source behind PTX, and which of them ran.
#pragma once

#include "ptx/program.h"

namespace fp8check::emulator::ptx {

/// A place and those that it was inlined into, less the toolkit's and Triton's own.
std::vector<SourceLine> source_lines(const ModuleSyntax& module, const Body& body, int place);
/// Such as "a.h:412, from b.cu:30, ", to stand before the line of PTX.
std::string describe(std::span<const SourceLine> lines);

/// Each line of every function, as one that has not run.
Coverage lines_in(const ModuleSyntax& module);
/// `hits` counts the runs of each step.
void add_coverage(const Program& program, std::span<const uint64_t> hits, Coverage& coverage);

}  // namespace fp8check::emulator::ptx
