# A user's project, which ci/test_install.sh builds outside the checkout.
cmake_minimum_required(VERSION 3.25)
project(user LANGUAGES CXX)

set(PART harness CACHE STRING "The one library to use: kernels, reference or harness")
if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(fp8check GIT_REPOSITORY ${GIT_URL} GIT_TAG ${GIT_TAG})
  FetchContent_MakeAvailable(fp8check)
else()
  find_package(fp8check 0.1 REQUIRED COMPONENTS ${PART})
endif()

add_executable(user ${PART}.cc)
target_link_libraries(user PRIVATE fp8check::${PART})
