# Sets HIGHWAY_INCLUDE_DIR. Only Highway's headers are used.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h)

set(highway_version "")
if(HIGHWAY_INCLUDE_DIR)
  # Which of the two holds the version depends on the version.
  foreach(header highway.h base.h)
    file(STRINGS ${HIGHWAY_INCLUDE_DIR}/hwy/${header} found REGEX "^#define HWY_MAJOR [1-9]")
    list(APPEND highway_version ${found})
  endforeach()
endif()

if(NOT highway_version)
  message(STATUS "Highway 1.0 or later is not installed, so it is downloaded")
  include(FetchContent)
  FetchContent_Declare(highway
    GIT_REPOSITORY https://github.com/google/highway
    GIT_TAG ba0900a4957b929390ab73827235557959234fea # 1.0.7
    SOURCE_SUBDIR hwy) # It has no CMakeLists.txt, so nothing is built.
  FetchContent_MakeAvailable(highway)
  set(HIGHWAY_INCLUDE_DIR ${highway_SOURCE_DIR})
endif()
