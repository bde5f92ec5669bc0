# eggshade_add_shaders(<target> SOURCES <file>... [OUTPUT_DIRECTORY <folder>] [FLAGS <flag>...] [DEPENDS <file>...]
#                      [COMPILER_FLAGS <flag>...] [COMPILER <word>...])
#
# Compiles and optimizes shaders before <target> is built. eggshade's docs/c.md describes the arguments.

cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

function(eggshade_add_shaders target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" OUTPUT_DIRECTORY "SOURCES;FLAGS;DEPENDS;COMPILER_FLAGS;COMPILER")
    if(arg_UNPARSED_ARGUMENTS OR NOT arg_SOURCES)
        message(FATAL_ERROR "eggshade_add_shaders: list the shaders after SOURCES")
    endif()
    if(NOT arg_OUTPUT_DIRECTORY)
        set(arg_OUTPUT_DIRECTORY shaders)
    endif()
    cmake_path(ABSOLUTE_PATH arg_OUTPUT_DIRECTORY BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
    foreach(source IN LISTS arg_SOURCES)
        cmake_path(ABSOLUTE_PATH source NORMALIZE)
        cmake_path(GET source FILENAME name)
        string(REGEX REPLACE "\\.spv$" "" name "${name}")
        set(output "${arg_OUTPUT_DIRECTORY}/${name}.spv")
        # Relative paths keep a command, and the debug information that it records, the same in every checkout.
        file(RELATIVE_PATH input "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
        file(RELATIVE_PATH relative_output "${CMAKE_CURRENT_SOURCE_DIR}" "${output}")
        if(NOT source MATCHES "\\.(spv|wgsl)$")
            set(command ${arg_COMPILER})
            if(NOT command)
                find_program(EGGSHADE_GLSLANG NAMES glslang glslangValidator HINTS "$ENV{VULKAN_SDK}/bin" REQUIRED)
                set(command "${EGGSHADE_GLSLANG}" -V --quiet <SOURCE> -o <OUTPUT> --depfile <DEPFILE>)
            endif()
            _eggshade_compile("${source}" "${output}.raw" ${command} ${arg_COMPILER_FLAGS})
            set(source "${output}.raw")
            set(input "${relative_output}.raw")
        endif()
        add_custom_command(OUTPUT "${output}"
            COMMAND ${EGGSHADE_LAUNCHER} "$<TARGET_FILE:eggshade::command>" opt "${input}" -o "${relative_output}" --quiet ${arg_FLAGS}
            DEPENDS "${source}" "$<TARGET_FILE:eggshade::command>" ${arg_DEPENDS}
            WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMENT "Optimizing ${name}" VERBATIM)
        target_sources("${target}" PRIVATE "${output}")
    endforeach()
endfunction()

# The further arguments are the compiler's command line.
function(_eggshade_compile source output)
    cmake_path(GET source FILENAME name)
    cmake_path(GET output PARENT_PATH folder)
    set(command ${ARGN})
    if(command MATCHES "<DEPFILE>")
        set(dependencies DEPFILE "${output}.d")
    endif()
    # CMake reads a relative path in a dependency file as one from the current build folder.
    foreach(path IN ITEMS source output)
        file(RELATIVE_PATH relative_${path} "${CMAKE_CURRENT_BINARY_DIR}" "${${path}}")
    endforeach()
    string(REPLACE <SOURCE> "${relative_source}" command "${command}")
    string(REPLACE <OUTPUT> "${relative_output}" command "${command}")
    string(REPLACE <DEPFILE> "${relative_output}.d" command "${command}")
    add_custom_command(OUTPUT "${output}"
        COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
        COMMAND ${EGGSHADE_LAUNCHER} ${command}
        DEPENDS "${source}" ${dependencies} COMMENT "Compiling ${name}" VERBATIM)
endfunction()

cmake_policy(POP)
