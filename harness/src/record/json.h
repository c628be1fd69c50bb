// A record as JSON, both ways.
#pragma once

#include <filesystem>

#include "record/record.h"

namespace fp8check::harness {

/// The one that is written. All earlier ones are read too.
inline constexpr int kFormatVersion = 2;

std::string to_json(const Record& record);

/// These throw InputError, naming the key at fault. Keys that they do not know are ignored.
Record parse_record(std::string_view text);
Record read_record(const std::filesystem::path& path);

}  // namespace fp8check::harness
