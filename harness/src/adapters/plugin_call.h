// A Call as the C structs of the plug-in interface.
#pragma once

#include <deque>

#include "fp8check/plugin.h"
#include "model/call.h"

namespace fp8check::harness {

class PluginCall {
 public:
  PluginCall(const Call& call, void* stream);
  PluginCall(const PluginCall&) = delete;
  PluginCall& operator=(const PluginCall&) = delete;

  void add(const Argument& tensor);
  [[nodiscard]] fp8check_call get() const;

 private:
  void add(const Key& key, const Value& value);

  const char* operation_;
  void* stream_;
  // What the structs point to. A deque's elements stay where they are.
  std::deque<std::string> texts_;
  std::deque<std::vector<int64_t>> numbers_;
  std::deque<fp8check_argument> tensors_;
  std::deque<fp8check_attribute> attributes_;
  std::vector<const fp8check_argument*> tensor_pointers_;
  std::vector<const fp8check_attribute*> attribute_pointers_;
};

}  // namespace fp8check::harness
