# Builds the C library and the command with cargo, and installs them with a CMake package and a pkg-config file.
cmake_minimum_required(VERSION 3.20)
project(eggshade VERSION 0.1.0 LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(BUILD_SHARED_LIBS "Let eggshade::eggshade be the shared library. Both are installed either way" OFF)
set(EGGSHADE_CARGO_PROFILE release CACHE STRING "The cargo profile to build with")

find_program(EGGSHADE_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
if(NOT EGGSHADE_CARGO)
    message(FATAL_ERROR "eggshade is built with cargo: install Rust from https://rustup.rs")
endif()
execute_process(COMMAND "${EGGSHADE_CARGO}" metadata --no-deps --format-version 1
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" OUTPUT_VARIABLE metadata COMMAND_ERROR_IS_FATAL ANY)
string(JSON cargo_folder GET "${metadata}" target_directory)
string(REGEX REPLACE "^dev$" debug profile_folder "${EGGSHADE_CARGO_PROFILE}")
cmake_path(SET built NORMALIZE "${cargo_folder}/${profile_folder}")

add_custom_target(cargo ALL
    COMMAND "${EGGSHADE_CARGO}" build --locked --profile "${EGGSHADE_CARGO_PROFILE}" --target-dir "${cargo_folder}"
        --package eggshade --package eggshade-c
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)

set(static "${CMAKE_STATIC_LIBRARY_PREFIX}eggshade${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(shared "${CMAKE_SHARED_LIBRARY_PREFIX}eggshade${CMAKE_SHARED_LIBRARY_SUFFIX}")
set(command "eggshade${CMAKE_EXECUTABLE_SUFFIX}")
# What Rust's standard library needs, when it is linked statically.
if(WIN32)
    set(system_libraries advapi32 bcrypt ntdll userenv ws2_32)
    set(shared_folder "${CMAKE_INSTALL_BINDIR}")
    install(FILES "${built}/eggshade.dll.lib" TYPE LIB)
else()
    set(system_libraries pthread ${CMAKE_DL_LIBS} m)
    set(shared_folder "${CMAKE_INSTALL_LIBDIR}")
endif()

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/eggshade")
configure_package_config_file(cmake/eggshade-config.cmake.in eggshade-config.cmake
    INSTALL_DESTINATION "${package_folder}"
    PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR shared_folder)
write_basic_package_version_file(eggshade-config-version.cmake COMPATIBILITY AnyNewerVersion)

# Its paths start from the file itself, so the installed tree can be moved.
file(RELATIVE_PATH headers "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN system_libraries " -l" system_flags)
configure_file(cmake/eggshade.pc.in eggshade.pc @ONLY)

install(PROGRAMS "${built}/${command}" TYPE BIN)
install(PROGRAMS "${built}/${shared}" DESTINATION "${shared_folder}")
install(FILES "${built}/${static}" TYPE LIB)
install(FILES include/eggshade.h include/eggshade.hpp TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/eggshade.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES "${PROJECT_BINARY_DIR}/eggshade-config.cmake" "${PROJECT_BINARY_DIR}/eggshade-config-version.cmake"
    cmake/eggshade-shaders.cmake DESTINATION "${package_folder}")
