find_package(GTest REQUIRED)

file(GLOB unit_test_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_test_sources})
target_link_libraries(unit_tests PRIVATE sonde_core GTest::gmock GTest::gtest_main)
# Tests are quick to run and slow to optimise.
target_compile_options(unit_tests PRIVATE -O0)
target_precompile_headers(unit_tests PRIVATE
  <gmock/gmock.h> <gtest/gtest.h> <absl/container/flat_hash_map.h> <fmt/core.h>)
