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

# Writes what compile_model.cmake reads. It runs once all folders are done, so that flags count
# wherever they are set. Only file(GENERATE) evaluates $<COMPILE_LANGUAGE> outside a compilation.
function(_pantile_write_settings model_target)
  foreach(name app stem languages settings)
    get_target_property(${name} ${model_target} PANTILE_${name})
  endforeach()
  get_target_property(folder ${app} SOURCE_DIR)
  # A response file's path counts from where the compiler runs.
  get_target_property(compiler_folder ${app} BINARY_DIR)
  if(CMAKE_GENERATOR MATCHES "^Ninja")
    set(compiler_folder "${CMAKE_BINARY_DIR}")
  endif()
  get_directory_property(build_type DIRECTORY "${folder}" DEFINITION CMAKE_BUILD_TYPE)
  foreach(language IN LISTS languages)
    foreach(name COMPILER COMPILER_ARG1 COMPILER_TARGET FLAGS)
      get_directory_property(${name} DIRECTORY "${folder}" DEFINITION CMAKE_${language}_${name})
    endforeach()
    set(triple "${COMPILER_TARGET}")
    if(NOT triple)
      separate_arguments(arguments UNIX_COMMAND "${COMPILER_ARG1}")
      execute_process(COMMAND "${COMPILER}" ${arguments} -dumpmachine OUTPUT_VARIABLE triple
                      OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    endif()
    set(text "${COMPILER_ARG1} ${FLAGS}")
    foreach(type IN LISTS CMAKE_CONFIGURATION_TYPES build_type)
      string(TOUPPER "${type}" upper)
      get_directory_property(own DIRECTORY "${folder}" DEFINITION CMAKE_${language}_FLAGS_${upper})
      string(REPLACE ">" "$<ANGLE-R>" own "${own}")
      string(APPEND text " $<$<CONFIG:${type}>:${own}>")
    endforeach()
    file(GENERATE OUTPUT "${stem}-$<CONFIG>-${language}.cmake" CONTENT "${settings}
set(triple [==[${triple}]==])
set(compiler_folder [==[${compiler_folder}]==])
set(flag_text [==[${text} $<GENEX_EVAL:$<TARGET_PROPERTY:${app},COMPILE_FLAGS>>]==])
set(compile_options [==[$<TARGET_PROPERTY:${app},COMPILE_OPTIONS>]==])
" CONDITION $<COMPILE_LANGUAGE:${language}> TARGET ${app})
  endforeach()
endfunction()

# pantile_add_model(app kws.onnx [TARGET cortex-m4] [NAME kws] [OPTIONS --ram 32K ...] [IGNORE -mx ...])
#
# Links the model into `app`, whose sources can then include kws.h. The processor and the float ABI
# are those that app's C code is compiled for.
function(pantile_add_model app model)
  cmake_parse_arguments(PARSE_ARGV 2 given "" "TARGET;NAME" "OPTIONS;IGNORE")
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
  get_target_property(kind ${app} TYPE)
  if(kind MATCHES "SHARED|MODULE")
    list(APPEND given_OPTIONS -fPIC)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${app}.pantile")
  set(stem "${folder}/${given_NAME}")
  file(MAKE_DIRECTORY "${folder}")
  # Of C and C++, those that the project has.
  set(languages)
  foreach(language C CXX)
    if(CMAKE_${language}_COMPILER_LOADED)
      list(APPEND languages ${language})
    endif()
  endforeach()
  if(NOT languages)
    message(FATAL_ERROR "pantile_add_model: the project must enable C or CXX first")
  endif()
  list(TRANSFORM languages PREPEND "${stem}-$<CONFIG>-" OUTPUT_VARIABLE settings_files)
  list(TRANSFORM settings_files APPEND .cmake)
  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compile_model.cmake")
  add_custom_command(OUTPUT "${stem}.o" "${stem}.h"
    COMMAND "${CMAKE_COMMAND}" "-DSETTINGS=${stem}-$<CONFIG>" "-DLANGUAGES=${languages}" -P "${script}"
    DEPENDS "${model}" Pantile::pantile "${script}" ${settings_files} DEPFILE "${stem}.d"
    COMMENT "Compiling the model ${given_NAME}" VERBATIM)
  # A target of its own, because `app` may belong to another folder, which would not see the rule.
  set(model_target ${app}-${given_NAME}-model)
  add_custom_target(${model_target} DEPENDS "${stem}.o")
  add_dependencies(${app} ${model_target})
  set_target_properties(${model_target} PROPERTIES
    PANTILE_app ${app} PANTILE_stem "${stem}" PANTILE_languages "${languages}" PANTILE_settings "
set(app ${app})
set(is_cross ${CMAKE_CROSSCOMPILING})
set(command [==[$<TARGET_FILE:Pantile::pantile>;compile;${model};--name;${given_NAME};-o;${stem}.o;-MD]==])
set(options [==[${given_OPTIONS}]==])
set(ignored [==[${given_IGNORE}]==])")
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
                                           CALL _pantile_write_settings ${model_target})")
  target_sources(${app} PRIVATE "${stem}.o")
  target_include_directories(${app} PRIVATE "${folder}")
endfunction()

cmake_policy(POP)
