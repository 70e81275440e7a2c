cmake_minimum_required(VERSION 3.21)
project(plugin C)

add_executable(app main.c)

find_package(Pantile REQUIRED)
target_link_libraries(app PRIVATE Pantile::plugin)
