# The loader exports the port, which the model's library then finds.
add_executable(board-host board.c ${runtime}/ports/checking.c ${harness_sources})
target_include_directories(board-host PRIVATE ${PROJECT_SOURCE_DIR}/include ${runtime})
# A board is code for one machine, and this one's is Linux.
target_compile_definitions(board-host PRIVATE _GNU_SOURCE)
set_target_properties(board-host PROPERTIES OUTPUT_NAME loader ENABLE_EXPORTS ON
                      RUNTIME_OUTPUT_DIRECTORY ${PANTILE_BOARDS}/host)
# Helpers that a model may call but the loader does not.
target_link_options(board-host PRIVATE -Wl,--no-as-needed)
target_link_libraries(board-host PRIVATE gcc_s)
add_dependencies(boards board-host)
