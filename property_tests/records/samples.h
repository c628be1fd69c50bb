// Records to test with.
#pragma once

#include "record/json.h"

namespace fp8check::harness {

/// The JSON files were written by fp8check 0.1, and the logs by compute-sanitizer on an H100.
inline std::string sample(const std::string& name) {
  return "property_tests/records/samples/" + name;
}

/// Four exact cases, of which the last is of a kernel and an operation that we do not have.
inline Record small_run() {
  Record record;
  record.commit = "abc";
  record.machine = {.is_gpu = true, .name = "H100", .architecture = 90};
  record.parts = {{.seed = 1}};
  for (const std::string line :
       {"gemm m=1 n=2 k=3 kernel=ours", "gemm m=4 n=5 k=6 scaling=row kernel=ours",
        "amax rows=1 cols=2 kernel=amax", "conv width=3 pad=same kernel=theirs"}) {
    const int64_t index = std::ssize(record.cases);
    record.cases.push_back(
        {index, line.substr(line.rfind('=') + 1), line, {}, record.cases.size() + 1});
  }
  return record;
}

inline Record with_verdict(Record record, size_t index, Verdict verdict) {
  record.cases.at(index).judgement = {verdict, "", "the reason\n"};
  return record;
}

}  // namespace fp8check::harness
