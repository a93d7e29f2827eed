cmake_minimum_required(VERSION 3.25)
project(grep LANGUAGES CXX)

find_package(weir 0.1 CONFIG REQUIRED)

weir_add_plugin(grep grep.cpp)
target_link_libraries(grep PRIVATE weir::kafka)
