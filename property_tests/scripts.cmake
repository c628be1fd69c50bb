# Tests of the Python scripts that the build and CI run.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

function(fp8check_add_script_test name file)
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS cpu)
endfunction()

fp8check_add_script_test(Architecture.Layers architecture/layers_test.py)
fp8check_add_script_test(Selftest.Patches planted/patch_test.py)
fp8check_add_script_test(Mutants.Scripts planted/mutate_test.py ${CMAKE_CXX_COMPILER})
fp8check_add_script_test(Runners.Bundle ci/bundle_test.py)
