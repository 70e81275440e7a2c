cmake_minimum_required(VERSION 3.21)
project(shared_arena C)

add_executable(app main.c)

find_package(Pantile REQUIRED)
pantile_add_model(app ../digits/model.onnx NAME quick)
pantile_add_model(app ../digits/float.onnx NAME exact)
