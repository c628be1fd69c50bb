# Tests of records, runners and compute-sanitizer.
