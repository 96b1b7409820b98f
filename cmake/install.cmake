# What `cmake --install` lays out. No file in the tree names the prefix, so it can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# sonde looks in ../lib/sonde from its own folder, so these two are not for the packager to choose.
install(TARGETS sonde EXPORT sonde RUNTIME DESTINATION bin)
install(TARGETS sigwitness RUNTIME DESTINATION lib/sonde)
if(TARGET sonde_agent)
  install(TARGETS sonde_agent sonde_sampler LIBRARY DESTINATION lib/sonde)
  install(FILES ${PROJECT_BINARY_DIR}/sonde-access.o DESTINATION lib/sonde)
endif()

add_library(dhat INTERFACE)
install(TARGETS dhat EXPORT sonde INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)

set(cmake_destination ${CMAKE_INSTALL_DATADIR}/cmake/sonde)
install(EXPORT sonde NAMESPACE sonde:: FILE sonde-config.cmake DESTINATION ${cmake_destination})
write_basic_package_version_file(sonde-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${PROJECT_BINARY_DIR}/sonde-config-version.cmake DESTINATION ${cmake_destination})

file(RELATIVE_PATH headers_from_pkg_config ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(packaging/sonde.pc.in sonde.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sonde.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

install(FILES README.md CHANGELOG.md CONTRIBUTING.md LICENSE-APACHE LICENSE-MIT TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# sonde writes these itself, from the options that it declares.
function(install_output_of_sonde folder name)
  add_custom_command(TARGET sonde POST_BUILD COMMAND sonde ${ARGN} > manual/${name}
                     BYPRODUCTS manual/${name})
  install(FILES ${PROJECT_BINARY_DIR}/manual/${name} DESTINATION ${folder})
endfunction()

if(NOT SONDE_SANITIZE AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/manual)
  set(share ${CMAKE_INSTALL_DATADIR})
  install_output_of_sonde(${CMAKE_INSTALL_MANDIR}/man1 sonde.1 help --format man)
  install_output_of_sonde(${share}/bash-completion/completions sonde completions bash)
  install_output_of_sonde(${share}/zsh/site-functions _sonde completions zsh)
  install_output_of_sonde(${share}/fish/vendor_completions.d sonde.fish completions fish)
endif()
