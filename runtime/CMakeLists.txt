# The walker, as bitcode for each pointer width, which the compiler embeds. The two triples only
# fix the sizes of types: the compiler replaces them with its target's.
set(walker_sources context.c copy.c self_test.c walker.c)
set(walker_flags -std=c17 -O2 -Wall -Wextra -Werror -ffreestanding -fno-unroll-loops -fno-vectorize
    -fno-slp-vectorize -fno-stack-protector -fno-asynchronous-unwind-tables -fno-ident
    -fno-strict-aliasing
    -I${PROJECT_SOURCE_DIR}/include -ffile-prefix-map=${CMAKE_CURRENT_SOURCE_DIR}=runtime)
set(triple_32 riscv32-unknown-elf)
set(triple_64 aarch64-none-elf)

foreach(width 32 64)
  set(parts)
  foreach(source ${walker_sources})
    set(part ${source}.${width}.bc)
    add_custom_command(OUTPUT ${part}
      COMMAND ${llvm_bindir}/clang --target=${triple_${width}} ${walker_flags} -MD -MF ${part}.d
              -MT ${CMAKE_CURRENT_BINARY_DIR}/${part}
              -emit-llvm -c ${CMAKE_CURRENT_SOURCE_DIR}/walker/${source} -o ${part}
      DEPENDS walker/${source} DEPFILE ${part}.d VERBATIM)
    list(APPEND parts ${part})
  endforeach()
  # Counters cannot live in a model's object. To measure coverage, a 64-bit one only declares the
  # walker, and finds an instrumented copy in the program that loads it.
  set(declare_only)
  if(PANTILE_INSTRUMENT STREQUAL coverage AND width EQUAL 64)
    set(declare_only COMMAND sed -i -e "/^define.*@pt_walker_/,/^}/{" -e "/^define/!d"
                             -e "s/^define\\(.*\\) {$/declare\\1/" -e "}" walker64.ll)
  endif()
  add_custom_command(OUTPUT walker${width}.bc
    COMMAND ${llvm_bindir}/llvm-link -S ${parts} -o walker${width}.ll
    ${declare_only}
    COMMAND ${CMAKE_COMMAND} -DFILE=walker${width}.ll -P ${CMAKE_CURRENT_SOURCE_DIR}/neutral.cmake
    COMMAND ${llvm_bindir}/llvm-as walker${width}.ll -o walker${width}.bc
    DEPENDS ${parts} neutral.cmake VERBATIM)
endforeach()

if(PANTILE_INSTRUMENT STREQUAL coverage)
  list(TRANSFORM walker_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/walker/)
  add_library(pantile_walker STATIC ${walker_sources})
  target_include_directories(pantile_walker PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(board-host PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,pantile_walker>)
endif()

target_include_directories(pantile_compiler PUBLIC .)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/walker32.bc ${CMAKE_CURRENT_BINARY_DIR}/walker64.bc
    ${PROJECT_SOURCE_DIR}/include/pantile/model.h)
# As C arrays rather than .incbin, which a compiler cache would not notice changing.
add_custom_command(OUTPUT embedded.c
  COMMAND ${CMAKE_COMMAND} "-DFILES=${embedded}" -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${embedded} embed.cmake VERBATIM)
add_library(pantile_embedded OBJECT embedded.c)
set_target_properties(pantile_embedded PROPERTIES C_VISIBILITY_PRESET hidden)
target_sources(pantile_compiler PRIVATE $<TARGET_OBJECTS:pantile_embedded>)
