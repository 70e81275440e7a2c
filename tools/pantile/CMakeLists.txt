add_executable(pantile main.c)
target_compile_definitions(pantile PRIVATE PT_VERSION="${PROJECT_VERSION}")
target_link_libraries(pantile PRIVATE pantile_workbench pantile_targets)
# Until every stage exists: a call to a missing one then names it.
target_link_options(pantile PRIVATE -fuse-ld=lld -Wl,--unresolved-symbols=ignore-all)
configure_file(../python/pantile/reference.py ${PROJECT_BINARY_DIR}/lib/pantile/reference.py COPYONLY)
