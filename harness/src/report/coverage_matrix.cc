#include "report/coverage_matrix.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <span>

#include "report/escape.h"

namespace fp8check::harness {
namespace {

/// A matrix is too wide for a page, so it is cut between groups into strips of about this many.
constexpr size_t kStripColumns = 32;

struct Group {
  std::string name;
  std::vector<std::string> classes = {};
};

/// Kernels whose cases have the same first size, and so mostly the same classes.
struct Family {
  std::string first_group;
  std::vector<std::string> kernels = {};
  std::vector<Group> groups = {};
  /// By group and class, then by kernel.
  std::map<std::pair<std::string, std::string>, std::map<std::string, int64_t>> counts = {};
};

template <class Item>
Item& named(std::vector<Item>& items, const std::string& name, std::string Item::*key) {
  const auto found = std::ranges::find(items, name, key);
  return found != items.end() ? *found : items.emplace_back(Item{name});
}

/// The 128 of "128i+1", and zero for a class of any other form.
int64_t edge_of(const std::string& name) {
  int64_t edge = 0;
  return *std::from_chars(name.data(), name.data() + name.size(), edge).ptr == 'i' ? edge : 0;
}

std::vector<Family> families_of(const Record& record) {
  std::vector<Family> families;
  for (const KernelTotals& kernel : record.kernels) {
    if (kernel.coverage.empty()) continue;
    Family& family = named(families, kernel.coverage.front().group, &Family::first_group);
    family.kernels.push_back(kernel.name);
    for (const ClassCount& count : kernel.coverage) {
      auto& by_kernel = family.counts[{count.group, count.name}];
      if (by_kernel.empty())
        named(family.groups, count.group, &Group::name).classes.push_back(count.name);
      by_kernel[kernel.name] = count.cases;
    }
  }
  for (Family& family : families) {
    for (Group& group : family.groups) std::ranges::stable_sort(group.classes, {}, edge_of);
  }
  return families;
}

std::string count_cell(const std::string& style, int64_t cases) {
  if (cases == 0) return fmt::format(R"(<td class="{}never">0</td>)", style);
  const auto count = static_cast<double>(cases);
  const std::string shown = cases < 1000      ? std::to_string(cases)
                            : cases < 1000000 ? fmt::format("{}k", cases / 1000)
                                              : fmt::format("{}M", cases / 1000000);
  return fmt::format(R"(<td class="{}hit{}" title="{}">{}</td>)", style,
                     std::min(3, static_cast<int>(std::log10(count))), cases, shown);
}

std::string strip(const Family& family, std::span<const Group> groups) {
  std::string names;
  std::string classes;
  std::vector<std::string> rows(family.kernels.size());
  std::vector<bool> applies(rows.size());
  for (const Group& group : groups) {
    names += fmt::format(R"(<th class="first" colspan="{}">{}</th>)", group.classes.size(),
                         as_xml(group.name));
    for (const std::string& name : group.classes) {
      const std::string style = &name == group.classes.data() ? "first " : "";
      classes += fmt::format(R"(<th class="{}class"><span>{}</span></th>)", style, as_xml(name));
      const auto& by_kernel = family.counts.at({group.name, name});
      for (size_t i = 0; i < rows.size(); ++i) {
        const auto found = by_kernel.find(family.kernels[i]);
        if (found != by_kernel.end()) applies[i] = true;
        rows[i] += found != by_kernel.end() ? count_cell(style, found->second)
                                            : fmt::format(R"(<td class="{}"></td>)", style);
      }
    }
  }
  std::string html = fmt::format(
      R"(<div class="scroll"><table class="matrix"><tr><td></td>{}</tr><tr><td></td>{}</tr>)",
      names, classes);
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!applies[i]) continue;
    html +=
        fmt::format(R"(<tr><th scope="row">{}</th>{}</tr>)", as_xml(family.kernels[i]), rows[i]);
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string coverage_matrix(const Record& record) {
  std::string html;
  for (const Family& family : families_of(record)) {
    for (std::span<const Group> rest = family.groups; !rest.empty();) {
      size_t taken = 1;
      for (size_t columns = rest[0].classes.size(); taken < rest.size(); ++taken) {
        columns += rest[taken].classes.size();
        if (columns > kStripColumns) break;
      }
      html += strip(family, rest.first(taken));
      rest = rest.subspan(taken);
    }
  }
  return html;
}

}  // namespace fp8check::harness
