add_subdirectory(sim)
add_subdirectory(pantile)
add_subdirectory(library)
add_subdirectory(plugin)
