add_executable(pantile-sim
  agenda.c cache.c chip.c compressed.c control.c decode.c dma.c elf.c event_unit.c execute.c loop.c
  main.c memory.c packed.c profile.c scalar.c semihosting.c soc.c stop.c timer.c transfer.c udma.c)
# An unoptimised interpreter would make every test on GAP8 several times slower.
target_compile_options(pantile-sim PRIVATE -O2)

configure_file(pantile-gvsoc ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/pantile-gvsoc COPYONLY)
