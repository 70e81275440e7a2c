cmake_minimum_required(VERSION 3.21)
project(dma_port C)

add_executable(app main.c port.c engine_in_software.c ../cortex-m/startup.c)
target_link_options(app PRIVATE -T ${CMAKE_CURRENT_SOURCE_DIR}/../cortex-m/board.ld
                    --specs=rdimon.specs)

find_package(Pantile REQUIRED)
pantile_add_model(app ../digits/model.onnx NAME digits OPTIONS --l1 4K)
target_link_libraries(app PRIVATE Pantile::headers)
