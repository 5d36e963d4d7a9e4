# Hand-written C++ patterns to measure against. They are no part of the package.
cmake_minimum_required(VERSION 3.21)
project(lathe-peer LANGUAGES CXX)

include(../../cmake/Engine.cmake)

lathe_add_engine_library(PeerPatterns Computing.cpp Patterns.cpp)
lathe_add_extension(cpp_peer Module.cpp)
target_link_libraries(cpp_peer PRIVATE PeerPatterns)
