# find_package(Pantile) gives pantile_add_model, and:
#   Pantile::pantile   the driver            Pantile::library   libpantile, for this machine
#   Pantile::headers   <pantile/*.h>         Pantile::plugin    the headers and -fpass-plugin
#   Pantile_PORTS_DIR  the ports' sources
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

get_filename_component(_pantile_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
set(Pantile_PORTS_DIR "${_pantile_prefix}/share/pantile/ports")

if(NOT TARGET Pantile::pantile)
  add_executable(Pantile::pantile IMPORTED GLOBAL)
  set_property(TARGET Pantile::pantile PROPERTY IMPORTED_LOCATION "${_pantile_prefix}/bin/pantile")

  add_library(Pantile::headers INTERFACE IMPORTED GLOBAL)
  target_include_directories(Pantile::headers INTERFACE "${_pantile_prefix}/include")

  add_library(Pantile::library UNKNOWN IMPORTED GLOBAL)
  set_property(TARGET Pantile::library PROPERTY IMPORTED_LOCATION "${_pantile_prefix}/lib/libpantile.so")
  target_link_libraries(Pantile::library INTERFACE Pantile::headers)

  add_library(Pantile::plugin INTERFACE IMPORTED GLOBAL)
  target_compile_options(Pantile::plugin INTERFACE
                         "-fpass-plugin=${_pantile_prefix}/lib/libPantilePlugin.so")
  target_link_libraries(Pantile::plugin INTERFACE Pantile::headers)
endif()
unset(_pantile_prefix)

# pantile_add_model(app kws.onnx [TARGET cortex-m4] [NAME kws] [OPTIONS --ram 32K ...])
#
# Links the model into `app`, whose sources can then include kws.h. The processor and the float ABI
# are those that app's C code is compiled for.
function(pantile_add_model app model)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "TARGET;NAME" OPTIONS)
  if(given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "pantile_add_model: unexpected '${given_UNPARSED_ARGUMENTS}'")
  endif()
  get_filename_component(model "${model}" ABSOLUTE)
  if(NOT given_NAME)
    get_filename_component(given_NAME "${model}" NAME_WLE)
    string(MAKE_C_IDENTIFIER "${given_NAME}" given_NAME)
    string(REGEX REPLACE "^_" "model_" given_NAME "${given_NAME}")
  endif()
  if(given_TARGET)
    list(PREPEND given_OPTIONS --target ${given_TARGET})
  endif()

  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_FLAGS} ${CMAKE_C_FLAGS_${type}}")
  # The target's own options count whether they are set before this call or after it.
  set(flags "$<FILTER:${flags};$<TARGET_GENEX_EVAL:${app},$<TARGET_PROPERTY:${app},COMPILE_OPTIONS>>,INCLUDE,^(-m(cpu|arch|fpu|float-abi|abi)=.*|-fPIC|-g)$>")
  # Without the flag, both compilers pass floats in integer registers, and the FPU may be off.
  set(arm "$<BOOL:$<FILTER:${flags};${given_TARGET},INCLUDE,cortex-m|armv[0-9.es]+-m>>")
  set(has_abi "$<BOOL:$<FILTER:${flags},INCLUDE,^-mfloat-abi=>>")
  set(abi soft)
  if(CMAKE_C_COMPILER_TARGET MATCHES "hf$")
    set(abi hard)
  endif()
  get_target_property(kind ${app} TYPE)
  if(kind MATCHES "SHARED|MODULE")
    list(APPEND given_OPTIONS -fPIC)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${app}.pantile")
  set(stem "${folder}/${given_NAME}")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${stem}.o" "${stem}.h"
    COMMAND Pantile::pantile compile "${model}" --name ${given_NAME} -o "${stem}.o" -MD "${flags}"
            "$<$<AND:${arm},$<NOT:${has_abi}>>:-mfloat-abi=${abi}>" ${given_OPTIONS}
    DEPENDS "${model}" Pantile::pantile DEPFILE "${stem}.d"
    COMMENT "Compiling the model ${given_NAME}" COMMAND_EXPAND_LISTS VERBATIM)
  # A target of its own, because `app` may belong to another folder, which would not see the rule.
  add_custom_target(${app}-${given_NAME}-model DEPENDS "${stem}.o")
  add_dependencies(${app} ${app}-${given_NAME}-model)
  target_sources(${app} PRIVATE "${stem}.o")
  target_include_directories(${app} PRIVATE "${folder}")
endfunction()

cmake_policy(POP)
