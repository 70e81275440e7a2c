set(PANTILE_PYTHON ${PROJECT_SOURCE_DIR}/build/venv/bin/python
    CACHE STRING "Python with the packages of tools/setup/requirements.txt")
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_executable(pantile-test-elementary lib/elementary/Inputs/elementary.c)
target_link_libraries(pantile-test-elementary pantile_compiler)

add_executable(pantile-test-ranges lib/graph/Inputs/ranges.c)
target_link_libraries(pantile-test-ranges pantile_compiler)

add_executable(pantile-test-wrong-graphs lib/graph/Inputs/wrong_graphs.c)
target_link_libraries(pantile-test-wrong-graphs pantile_compiler)

add_executable(pantile-test-wrong-plans lib/plan/Inputs/wrong_plans.c)
target_link_libraries(pantile-test-wrong-plans pantile_compiler pantile_targets)

add_executable(pantile-test-new-target targets/Inputs/new_target.c)
target_link_libraries(pantile-test-new-target pantile_compiler pantile_targets)

add_executable(pantile-test-sharing lib/codegen/Inputs/sharing.c)
target_link_libraries(pantile-test-sharing pantile_compiler)

add_executable(pantile-test-elf-symbol lib/codegen/Inputs/elf_symbol.c)
target_link_libraries(pantile-test-elf-symbol pantile_compiler)

add_executable(pantile-test-staircase lib/requantize/Inputs/staircase.c)
target_link_libraries(pantile-test-staircase pantile_compiler)

if(PANTILE_INSTRUMENT MATCHES "sanitized|fuzzing")
  foreach(reader onnx tflite npy elf)
    add_executable(pantile-fuzz-${reader} end-to-end/fuzz/Inputs/${reader}.c)
    target_compile_options(pantile-fuzz-${reader} PRIVATE -fsanitize=fuzzer)
    target_link_options(pantile-fuzz-${reader} PRIVATE -fsanitize=fuzzer)
  endforeach()
  add_library(pantile_fuzz_model OBJECT end-to-end/fuzz/Inputs/model.c)
  target_link_libraries(pantile_fuzz_model pantile_targets)
  target_link_libraries(pantile-fuzz-onnx pantile_fuzz_model)
  target_link_libraries(pantile-fuzz-tflite pantile_fuzz_model)
  target_link_libraries(pantile-fuzz-npy pantile_workbench)
  target_link_libraries(pantile-fuzz-elf pantile_simulator)
else()
  # Compiled all the same, so that they keep up with what they call.
  pantile_glob(sources end-to-end/fuzz/Inputs)
  add_library(pantile_fuzz_sources OBJECT ${sources})
  target_link_libraries(pantile_fuzz_sources pantile_workbench pantile_targets pantile_simulator)
endif()

# Tracing comparisons guides a fuzzer through a reader. Elsewhere it would only halve its speed.
if(PANTILE_INSTRUMENT STREQUAL fuzzing)
  pantile_glob(readers ../lib/import)
  set_source_files_properties(${readers} ../lib/workbench/data/npy.c ../tools/sim/elf.c
    TARGET_DIRECTORY pantile_compiler pantile_simulator
    PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=trace-cmp)
endif()
