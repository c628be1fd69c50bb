# Tests of records, runners and compute-sanitizer.
target_sources(fp8check_tests PRIVATE
  records/record_test.cc records/sanitizer_test.cc records/views_test.cc)
