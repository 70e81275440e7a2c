# Builds for testing. They instrument what runs on this machine, and leave the boards alone.
set(PANTILE_INSTRUMENT "" CACHE STRING "sanitized, fuzzing, coverage or nothing")

set(instruments_sanitized -fsanitize=address,undefined -fno-sanitize-recover=all)
set(instruments_fuzzing ${instruments_sanitized} -fsanitize=fuzzer-no-link
    -fno-sanitize-coverage=trace-cmp)
set(instruments_coverage -fprofile-instr-generate -fcoverage-mapping)
if(PANTILE_INSTRUMENT)
  if(NOT DEFINED instruments_${PANTILE_INSTRUMENT})
    message(FATAL_ERROR "PANTILE_INSTRUMENT cannot be '${PANTILE_INSTRUMENT}'")
  endif()
  set(instruments ${instruments_${PANTILE_INSTRUMENT}})
  add_compile_options(${instruments} -O1)
  add_link_options(${instruments})
endif()
if(PANTILE_INSTRUMENT STREQUAL fuzzing)
  add_compile_definitions(PT_FUZZING)
endif()
