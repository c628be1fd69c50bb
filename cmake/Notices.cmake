# Gathers, in ${FP8CHECK_NOTICES}, the licences of the libraries that are compiled in. They come
# from the packages that this build uses, so they are those of the same versions.
set(FP8CHECK_NOTICES ${PROJECT_BINARY_DIR}/licenses)
file(REMOVE_RECURSE ${FP8CHECK_NOTICES})
configure_file(${PROJECT_SOURCE_DIR}/NOTICES.md ${FP8CHECK_NOTICES}/NOTICES.md COPYONLY)

# Takes the library's name, and globs of the places where its licence may be.
function(fp8check_add_notice name)
  foreach(place IN LISTS ARGN)
    file(GLOB found ${place})
    if(found)
      list(GET found 0 first)
      configure_file(${first} ${FP8CHECK_NOTICES}/${name}.txt COPYONLY)
      return()
    endif()
  endforeach()
  message(WARNING "The licence of ${name} was not found. Add it before you distribute this build.")
endfunction()

if(FP8CHECK_HAS_CUDA)
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
  fp8check_add_notice(CUDA ${toolkit}/EULA.txt ${toolkit}/LICENSE
    /usr/share/doc/cuda-cudart-*/copyright ${toolkit}/*/nvidia_cuda_runtime-*/licenses/*)
endif()
if(FP8CHECK_BUILD_HARNESS)
  fp8check_add_notice(Boost /usr/share/doc/libboost-context1*-dev/copyright)
  fp8check_add_notice(CLI11 /usr/share/doc/libcli11-dev/copyright)
  fp8check_add_notice(Eigen /usr/share/doc/libeigen3-dev/copyright)
  fp8check_add_notice(fmt /usr/share/doc/libfmt-dev/copyright)
  fp8check_add_notice(Highway ${HIGHWAY_INCLUDE_DIR}/LICENSE /usr/share/doc/libhwy-dev/copyright)
  fp8check_add_notice(libgomp /usr/share/doc/libgomp1/copyright)
  fp8check_add_notice(LZ4 /usr/share/doc/liblz4-dev/copyright)
  fp8check_add_notice(Zstandard /usr/share/doc/libzstd-dev/copyright)
  fp8check_add_notice(nlohmann-json /usr/share/doc/nlohmann-json3-dev/copyright)
  # Debian's copyright files refer to these by name.
  foreach(licence Apache-2.0 GPL-3 MPL-2.0)
    fp8check_add_notice(${licence} /usr/share/common-licenses/${licence})
  endforeach()
endif()
