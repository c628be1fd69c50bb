# find_package(fp8check [COMPONENTS kernels reference harness]). Without components, each that was
# installed and whose dependencies are present.
#
#   kernels    fp8check::kernels                                        needs the CUDA Toolkit
#   reference  fp8check::reference                                      needs Eigen and OpenMP
#   harness    fp8check::harness, fp8check::plugin, fp8check::program   needs nothing

set(_fp8check_wanted ${fp8check_FIND_COMPONENTS})
if(NOT _fp8check_wanted)
  set(_fp8check_wanted kernels reference harness)
endif()

foreach(_fp8check_part IN LISTS _fp8check_wanted)
  set(_fp8check_lacks "")
  if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/${_fp8check_part}.cmake")
    set(_fp8check_lacks "is not part of this installation")
  elseif(_fp8check_part STREQUAL "kernels")
    find_package(CUDAToolkit 13 QUIET)
    if(NOT CUDAToolkit_FOUND)
      set(_fp8check_lacks "needs the CUDA Toolkit 13")
    endif()
  elseif(_fp8check_part STREQUAL "reference")
    find_package(Eigen3 3.4 QUIET NO_MODULE)
    find_package(OpenMP QUIET COMPONENTS CXX)
    if(NOT Eigen3_FOUND OR NOT OpenMP_CXX_FOUND)
      set(_fp8check_lacks "needs Eigen 3.4 and OpenMP")
    endif()
  endif()

  set(fp8check_${_fp8check_part}_FOUND FALSE)
  if(_fp8check_lacks STREQUAL "")
    include("${CMAKE_CURRENT_LIST_DIR}/${_fp8check_part}.cmake")
    set(fp8check_${_fp8check_part}_FOUND TRUE)
  elseif(fp8check_FIND_REQUIRED_${_fp8check_part})
    set(fp8check_FOUND FALSE)
    set(fp8check_NOT_FOUND_MESSAGE "The component ${_fp8check_part} ${_fp8check_lacks}.")
  endif()
endforeach()
