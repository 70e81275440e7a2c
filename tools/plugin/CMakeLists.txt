add_library(PantilePlugin MODULE entry.cpp plugin.c request.c ../../lib/support/os.c)
set_target_properties(PantilePlugin PROPERTIES
  CXX_STANDARD 17 C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)
target_compile_definitions(PantilePlugin PRIVATE PT_VERSION="${PROJECT_VERSION}")
target_compile_options(PantilePlugin PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti -O1 -g0>)
target_include_directories(PantilePlugin PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_include_directories(PantilePlugin SYSTEM PRIVATE ${llvm_includedir})
target_link_libraries(PantilePlugin PRIVATE pantile_library ${PANTILE_LLVM_LIBRARY})
