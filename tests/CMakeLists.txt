find_package(GTest REQUIRED)

add_library(fuzz_targets OBJECT fuzz/exercise.cc fuzz/targets.cc)
target_link_libraries(fuzz_targets PUBLIC sonde_core)
target_compile_options(fuzz_targets PRIVATE -O0)

# Every build compiles it, so that the linter sees it.
add_library(fuzz_entry OBJECT fuzz/fuzzer.cc)
target_include_directories(fuzz_entry PRIVATE ../src)
if(SONDE_SANITIZE STREQUAL "address")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_entry fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

file(GLOB unit_test_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_test_sources} fuzz/findings_test.cc)
target_link_libraries(unit_tests PRIVATE fuzz_targets GTest::gmock GTest::gtest_main)
target_compile_definitions(unit_tests PRIVATE
  SONDE_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/findings")
# Tests are quick to run and slow to optimise.
target_compile_options(unit_tests PRIVATE -O0)
target_precompile_headers(unit_tests PRIVATE
  <gmock/gmock.h> <gtest/gtest.h> <absl/container/flat_hash_map.h> <fmt/format.h>)

include(CheckLinkerFlag)
check_linker_flag(CXX -fsanitize=thread has_thread_sanitizer)
if(has_thread_sanitizer AND NOT SONDE_SANITIZE)
  set(agent address_space block_sampler lane_writer python_stacks recorder recorder_pool
            sampler/records segment_handle shadow_map stack_numbers stack_walker tally_memory)
  set(readers heap/lane_banks heap/lane_reader heap/tick_clock poll/sample_inbox)
  list(TRANSFORM agent REPLACE .+ ../src/agent/\\0.cc)
  list(TRANSFORM readers REPLACE .+ ../src/source/\\0.cc)
  add_executable(race_tests races/agents_test.cc races/one_address_space.cc ${agent} ${readers})
  set_target_properties(race_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(race_tests BEFORE PRIVATE races/overrides)
  target_compile_options(race_tests PRIVATE -O0 -fsanitize=thread -ffunction-sections
                         $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_options(race_tests PRIVATE -fsanitize=thread
                      -Wl,--gc-sections,--wrap=shmat,--wrap=shmdt,--wrap=mremap)
  target_link_libraries(race_tests PRIVATE sonde_core GTest::gtest_main)
endif()
