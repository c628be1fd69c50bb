#pragma once

#include <string_view>
#include <vector>

namespace fp8check::reference::internal {

/// What lies between the slashes of a name.
inline std::vector<std::string_view> parts_of(std::string_view name) {
  std::vector<std::string_view> parts;
  for (size_t slash = 0; (slash = name.find('/')) != std::string_view::npos;) {
    parts.push_back(name.substr(0, slash));
    name.remove_prefix(slash + 1);
  }
  parts.push_back(name);
  return parts;
}

}  // namespace fp8check::reference::internal
