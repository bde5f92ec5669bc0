cmake_minimum_required(VERSION 3.20)
project(example LANGUAGES CXX)

find_package(eggshade REQUIRED)

add_executable(variant variant.cpp)
target_compile_features(variant PRIVATE cxx_std_17)
target_link_libraries(variant PRIVATE eggshade::eggshade)

# These become shaders/fog.frag.spv and shaders/screen.vert.spv in the build folder.
eggshade_add_shaders(variant SOURCES fog.frag screen.vert FLAGS --strip-debug --invariant-position)
