# The program, and a find_package component for each library that was built.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/fp8check)

# Takes pairs of a target and the name that it is exported as.
function(fp8check_install_component component)
  set(pairs ${ARGN})
  while(pairs)
    list(POP_FRONT pairs target name)
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
    install(TARGETS ${target} EXPORT ${component} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  endwhile()
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/${component}/include/ TYPE INCLUDE)
  install(EXPORT ${component} NAMESPACE fp8check:: DESTINATION ${package_dir})
endfunction()

if(FP8CHECK_HAS_CUDA)
  fp8check_install_component(kernels fp8check_kernels kernels)
endif()
if(FP8CHECK_BUILD_HARNESS)
  fp8check_install_component(reference fp8check_reference reference)
  fp8check_install_component(harness
    fp8check program fp8check_check harness fp8check_plugin plugin)
  install(TARGETS ${FP8CHECK_STAND_INS} LIBRARY DESTINATION lib/fp8check)
endif()

write_basic_package_version_file(fp8checkConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(${CMAKE_CURRENT_LIST_DIR}/fp8checkConfig.cmake.in fp8checkConfig.cmake @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/fp8checkConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/fp8checkConfigVersion.cmake DESTINATION ${package_dir})
install(FILES README.md NOTICES.md TYPE DOC)
install(DIRECTORY ${FP8CHECK_NOTICES} TYPE DOC)
install(DIRECTORY docs examples TYPE DOC PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
