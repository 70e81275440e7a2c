add_library(pantile_library SHARED library.c)
set_target_properties(pantile_library PROPERTIES
  OUTPUT_NAME pantile VERSION ${PROJECT_VERSION} SOVERSION 0)
target_compile_definitions(pantile_library PRIVATE PT_VERSION="${PROJECT_VERSION}")
target_include_directories(pantile_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(pantile_library PRIVATE pantile_targets)
target_link_options(pantile_library PRIVATE LINKER:--exclude-libs,ALL)
