cmake_minimum_required(VERSION 3.22)
project(sonde VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
# -g1 costs little, and lets sonde profile itself down to lines and inlined calls.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

option(SONDE_WERROR "Treat warnings as errors" OFF)
option(SONDE_TESTS "Build the unit tests" ON)
option(SONDE_UNITY "Compile several files at a time: a quicker first build, slower later ones" ON)
set(SONDE_SANITIZE "" CACHE STRING "address (with UBSan and libFuzzer) or thread; needs clang")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${SONDE_WERROR}>:-Werror>)
add_link_options(-Wl,--as-needed)

include(cmake/dependencies.cmake)

# A folder with a processor's name has the code that builds only for that.
set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(NOT processor MATCHES "^(x86_64|aarch64)$")
  message(FATAL_ERROR "sonde runs on x86_64 and aarch64, and this is ${processor}.")
endif()
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER sources EXCLUDE REGEX "/src/.*/(x86_64|aarch64)/")
file(GLOB processor_sources CONFIGURE_DEPENDS src/source/*/${processor}/*.cc)
list(FILTER sources EXCLUDE REGEX "/src/os/witness_main\\.cc$")
list(FILTER sources EXCLUDE REGEX "/src/(agent/.*|launcher/.*|llvm_helper/.*|runtime/.*|cli/(main|own_memory)\\.cc)$")
file(GLOB page_files CONFIGURE_DEPENDS src/page/*)
add_custom_command(OUTPUT html_parts.cc DEPENDS ${page_files} cmake/embed_page.cmake
                   COMMAND ${CMAKE_COMMAND} -DPAGE=${PROJECT_SOURCE_DIR}/src/page
                           -DOUTPUT=html_parts.cc -P ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake)
add_library(sonde_core STATIC ${sources} ${processor_sources} html_parts.cc)
target_include_directories(sonde_core PUBLIC src)
target_include_directories(sonde_core SYSTEM PRIVATE ${debuginfod_headers} ${protozero_headers})
target_compile_definitions(sonde_core PUBLIC SONDE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sonde_core
  PUBLIC absl::flat_hash_map absl::flat_hash_set absl::strings fmt::fmt Threads::Threads
  PRIVATE CLI11::CLI11 simdjson::simdjson PkgConfig::system_libraries ${http_target}
          ${iberty_library} ${CMAKE_DL_LIBS})
target_precompile_headers(sonde_core PRIVATE
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <fmt/format.h>
  <algorithm> <deque> <functional> <map> <memory> <optional> <span> <string> <variant> <vector>)

if(SONDE_UNITY)
  include(cmake/unity.cmake)
endif()
if(SONDE_SANITIZE)
  include(cmake/sanitize.cmake)
endif()

# GCC clears and copies an Event with `rep stos` and `rep movs`, which took a third of `analyze`.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND processor STREQUAL "x86_64")
  target_compile_options(sonde_core PRIVATE -mstringop-strategy=libcall)
endif()

# One wide load of two recent stores stalls, and these run for every allocation.
set_source_files_properties(src/ingest/heap_tracker.cc src/source/heap/lane_reader.cc
  PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)

add_executable(sonde src/cli/main.cc)
if(NOT SONDE_SANITIZE) # a sanitizer has its own `new`
  target_sources(sonde PRIVATE src/cli/own_memory.cc)
endif()
target_link_libraries(sonde PRIVATE sonde_core)

# These two, and the heap agent, must also run on an older glibc than they are built with.
set(first_glibc_x86_64 2.2.5)
set(first_glibc_aarch64 2.17)
set(first_glibc_version SONDE_FIRST_GLIBC_VERSION="GLIBC_${first_glibc_${processor}}")
add_executable(sigwitness src/os/witness_main.cc)
add_executable(launcher src/launcher/main.cc)
foreach(target sigwitness launcher)
  target_sources(${target} PRIVATE src/launcher/old_glibc_start.cc)
  target_include_directories(${target} PRIVATE src)
  target_compile_definitions(${target} PRIVATE ${first_glibc_version})
  target_compile_options(${target} PRIVATE -fno-exceptions)
  target_link_options(${target} PRIVATE -Wl,--wrap=__libc_start_main)
  add_dependencies(sonde ${target})
endforeach()

if(NOT SONDE_SANITIZE)
  include(cmake/in_process.cmake)
  add_dependencies(sonde sonde_agent sonde_agent_old sonde_sampler sonde_access_runtime)
endif()

include(cmake/llvm_helper.cmake)
include(cmake/install.cmake)

add_executable(word_count examples/word_count.cc)

if(SONDE_TESTS)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
