cmake_minimum_required(VERSION 3.21)
project(digits C)

add_executable(app main.c startup.c)
target_link_options(app PRIVATE -T ${CMAKE_CURRENT_SOURCE_DIR}/board.ld --specs=rdimon.specs)

find_package(Pantile REQUIRED)
pantile_add_model(app ../digits/model.onnx NAME digits TARGET cortex-m4)
