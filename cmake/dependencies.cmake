# Finds the system's libraries. docs/installing.md names their packages.

find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(system_libraries REQUIRED IMPORTED_TARGET
                  capstone libdw libelf libisal liblzma libzstd)
find_library(iberty_library iberty REQUIRED)
# Only the header: the library is loaded when it is asked for.
find_path(debuginfod_headers elfutils/debuginfod.h REQUIRED)
find_path(protozero_headers protozero/pbf_reader.hpp REQUIRED)

# Built with Meson, as on Debian, it has a pkg-config file. Built with CMake, it has only a CMake one.
pkg_check_modules(http_library QUIET IMPORTED_TARGET cpp-httplib)
if(http_library_FOUND)
  # Its header calls OpenSSL, if it was built with that, and its pkg-config file does not say so.
  pkg_check_modules(tls_library QUIET IMPORTED_TARGET openssl)
  set(http_target PkgConfig::http_library $<TARGET_NAME_IF_EXISTS:PkgConfig::tls_library>)
else()
  find_package(httplib REQUIRED)
  set(http_target httplib::httplib)
endif()
