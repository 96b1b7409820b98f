# The parts of sonde that run inside other programs. They may rely on libc at most.

set(in_process_options -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-sanitize=all
    -fasynchronous-unwind-tables -fvisibility=hidden -fno-lto -U_FORTIFY_SOURCE
    -U_GLIBCXX_ASSERTIONS)

file(GLOB agent_sources CONFIGURE_DEPENDS src/agent/*.cc)
foreach(name apply_rule cfi_entry expression rule x86_64 x86_64_frame_search)
  list(APPEND agent_sources src/unwind/${name}.cc)
endforeach()
add_library(sonde_agent MODULE ${agent_sources})
set_target_properties(sonde_agent PROPERTIES OUTPUT_NAME sonde-agent)
target_include_directories(sonde_agent PRIVATE src)
# Other models of thread-local storage allocate. And one wide load of two recent stores stalls.
target_compile_options(sonde_agent PRIVATE ${in_process_options} -O2 -ftls-model=initial-exec
                       -mprfchw -fno-tree-slp-vectorize -ffunction-sections)
file(WRITE ${CMAKE_BINARY_DIR}/agent.map
     "{ local: _ZN*; _ZS*; _ZZ*; __start_*; __stop_*; };\n")
target_link_options(sonde_agent PRIVATE -nodefaultlibs -fno-sanitize=all
                    -Wl,-z,defs,-z,now,-z,initfirst,-z,nodelete,--gc-sections,-Bsymbolic-functions
                    -Wl,--version-script=${CMAKE_BINARY_DIR}/agent.map)
target_link_libraries(sonde_agent PRIVATE c gcc)

# A copy goes into every object that `sonde cc` compiles, so it has no debug information.
add_library(sonde_access_objects OBJECT src/runtime/access_hooks.cc)
target_include_directories(sonde_access_objects PRIVATE src)
target_compile_options(sonde_access_objects PRIVATE ${in_process_options} -O2 -g0 -fPIC -mcx16)
add_custom_command(OUTPUT sonde-access.o DEPENDS $<TARGET_OBJECTS:sonde_access_objects>
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:sonde_access_objects>
                           sonde-access.o)
add_custom_target(sonde_access_runtime DEPENDS sonde-access.o sonde_access_objects)

# The sampling agent must suit any libc or none, and the registers that it leaves alone need no
# saving. Its code and its data are one segment each, which also makes it quick to load.
file(GLOB sampler_sources CONFIGURE_DEPENDS src/agent/sampler/*.cc)
add_library(sonde_sampler MODULE ${sampler_sources} src/agent/exec_hooks.cc
            src/agent/exported_symbols.cc src/agent/link_order.cc)
set_target_properties(sonde_sampler PROPERTIES OUTPUT_NAME sonde-sampler)
target_include_directories(sonde_sampler PRIVATE src)
target_compile_options(sonde_sampler PRIVATE ${in_process_options} -O2 -mno-sse -mno-mmx
                       -fno-stack-protector -ffunction-sections -fno-builtin-bcmp)
set_source_files_properties(src/agent/sampler/compiler_support.cc
                            PROPERTIES COMPILE_OPTIONS -fno-builtin)
file(WRITE ${CMAKE_BINARY_DIR}/sampler.map
     "{ local: _Z*; mem*; strlen; __start_*; __stop_*; };\n")
target_link_options(sonde_sampler PRIVATE -nostdlib -fno-sanitize=all
                    -Wl,-z,defs,-z,now,-z,initfirst,-z,norelro,-z,noseparate-code,--gc-sections
                    -Wl,-Bsymbolic-functions,--entry=sonde_enter
                    -Wl,--version-script=${CMAKE_BINARY_DIR}/sampler.map)
