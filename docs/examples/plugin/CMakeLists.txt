# cmake -S . -B build -DCMAKE_C_COMPILER=clang-19 -DCMAKE_PREFIX_PATH=<where Pantile is installed>
cmake_minimum_required(VERSION 3.21)
project(plugin C)

add_executable(app main.c)

find_package(Pantile REQUIRED)
target_link_libraries(app PRIVATE Pantile::plugin)
