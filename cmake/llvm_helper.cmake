# The optional program that reads the symbols of macOS and Windows.

file(GLOB llvm_homes ${CMAKE_SYSROOT}/usr/lib/llvm-*)
list(SORT llvm_homes COMPARE NATURAL ORDER DESCENDING)
find_path(llvm_headers llvm/Config/llvm-config.h HINTS ${llvm_homes} PATH_SUFFIXES include)
find_library(llvm_library LLVM HINTS ${llvm_headers}/../lib)

if(llvm_headers AND llvm_library AND NOT SONDE_SANITIZE)
  add_executable(sonde-llvm src/llvm_helper/main.cc src/llvm_helper/symbol_files.cc)
  # With Clang, the headers of LLVM 14 are not valid C++20.
  set_target_properties(sonde-llvm PROPERTIES CXX_STANDARD 17 UNITY_BUILD ON SKIP_BUILD_RPATH ON)
  target_include_directories(sonde-llvm PRIVATE src)
  target_include_directories(sonde-llvm SYSTEM PRIVATE ${llvm_headers})
  # All its time is spent in the library.
  target_compile_options(sonde-llvm PRIVATE -O0)
  target_link_libraries(sonde-llvm PRIVATE ${llvm_library})
  add_dependencies(sonde sonde-llvm)
  install(TARGETS sonde-llvm RUNTIME DESTINATION lib/sonde)
else()
  message(STATUS "Without llvm-dev, profiles from macOS and Windows get no names.")
endif()
