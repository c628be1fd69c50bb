# Sanitizer, fuzzer and coverage builds.
