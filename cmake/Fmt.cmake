# fp8check_fmt is {fmt} with no shared library, so that a binary can move to a GPU runner.
find_package(fmt 8.1 REQUIRED)

if(fmt_VERSION MATCHES "^9\\.")
  # As headers alone, it adds seconds to every source. What its compiled part must instantiate
  # differs between versions, so only the version that we test with is compiled once.
  add_library(fp8check_fmt STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt_library.cc)
  target_include_directories(fp8check_fmt SYSTEM PUBLIC
    $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  add_library(fp8check_fmt INTERFACE)
  target_link_libraries(fp8check_fmt INTERFACE fmt::fmt-header-only)
endif()
