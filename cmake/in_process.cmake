# The parts of sonde that run inside other programs. They may rely on libc at most.

set(in_process_options -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-sanitize=all
    -fasynchronous-unwind-tables -fvisibility=hidden -fno-lto -U_FORTIFY_SOURCE
    -U_GLIBCXX_ASSERTIONS)

set(agent_options_x86_64 -mprfchw)
set(access_options_x86_64 -mcx16)
set(sampler_options_x86_64 -mno-sse -mno-mmx)
# The jumps that the agents write are no landing pads, and libgcc's atomics need libc.
set(agent_options_aarch64 -mbranch-protection=none)
set(access_options_aarch64 -mbranch-protection=bti -mno-outline-atomics)
set(sampler_options_aarch64 -mbranch-protection=none -mno-outline-atomics -mgeneral-regs-only)

file(GLOB agent_sources CONFIGURE_DEPENDS src/agent/*.cc src/agent/${processor}/*.cc)
foreach(name apply_rule cfi_entry expression rule ${processor} ${processor}_frame_search)
  list(APPEND agent_sources src/unwind/${name}.cc)
endforeach()
add_library(sonde_agent_objects OBJECT ${agent_sources})
target_include_directories(sonde_agent_objects PRIVATE src)
# Other models of thread-local storage allocate. And one wide load of two recent stores stalls.
target_compile_options(sonde_agent_objects PRIVATE ${in_process_options} -O2 -fPIC
                       -ftls-model=initial-exec -fno-tree-slp-vectorize -ffunction-sections
                       ${agent_options_${processor}}
                       -include ${PROJECT_SOURCE_DIR}/src/agent/old_glibc.h)
target_compile_definitions(sonde_agent_objects PRIVATE ${first_glibc_version})
file(WRITE ${CMAKE_BINARY_DIR}/agent.map
     "{ local: _ZN*; _ZS*; _ZZ*; __start_*; __stop_*; };\n")

# The rest of the arguments are more libraries.
function(link_agent target name)
  add_library(${target} MODULE)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name})
  target_link_options(${target} PRIVATE -nodefaultlibs -fno-sanitize=all
                      -Wl,-z,defs,-z,now,-z,initfirst,-z,nodelete,--gc-sections,-Bsymbolic-functions
                      -Wl,-z,norelro,-z,noseparate-code
                      -Wl,--version-script=${CMAKE_BINARY_DIR}/agent.map)
  target_link_libraries(${target} PRIVATE sonde_agent_objects ${ARGN} c gcc)
endfunction()
link_agent(sonde_agent sonde-agent)
# For the tarball. Before glibc 2.34 it needs these two, which would slow each start elsewhere.
link_agent(sonde_agent_old sonde-agent-old -Wl,--no-as-needed -l:libdl.so.2 -l:libpthread.so.0)

# A copy goes into every object that `sonde cc` compiles, so it has no debug information.
add_library(sonde_access_objects OBJECT src/runtime/access_hooks.cc)
target_include_directories(sonde_access_objects PRIVATE src)
target_compile_options(sonde_access_objects PRIVATE ${in_process_options} -O2 -g0 -fPIC
                       ${access_options_${processor}})
add_custom_command(OUTPUT sonde-access.o DEPENDS $<TARGET_OBJECTS:sonde_access_objects>
                   COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:sonde_access_objects>
                           sonde-access.o)
add_custom_target(sonde_access_runtime DEPENDS sonde-access.o sonde_access_objects)

# The sampling agent must suit any libc or none, and the registers that it leaves alone need no
# saving. Its code and its data are one segment each, which also makes it quick to load.
file(GLOB sampler_sources CONFIGURE_DEPENDS src/agent/sampler/*.cc
     src/agent/sampler/${processor}/*.cc)
add_library(sonde_sampler MODULE ${sampler_sources} src/agent/exec_hooks.cc
            src/agent/exported_symbols.cc src/agent/link_order.cc)
set_target_properties(sonde_sampler PROPERTIES OUTPUT_NAME sonde-sampler)
target_include_directories(sonde_sampler PRIVATE src)
target_compile_options(sonde_sampler PRIVATE ${in_process_options} -O2 -fno-stack-protector
                       ${sampler_options_${processor}} -ffunction-sections -fno-builtin-bcmp)
set_source_files_properties(src/agent/sampler/compiler_support.cc
                            PROPERTIES COMPILE_OPTIONS -fno-builtin)
file(WRITE ${CMAKE_BINARY_DIR}/sampler.map
     "{ local: _Z*; mem*; strlen; __start_*; __stop_*; };\n")
target_link_options(sonde_sampler PRIVATE -nostdlib -fno-sanitize=all
                    -Wl,-z,defs,-z,now,-z,initfirst,-z,norelro,-z,noseparate-code,--gc-sections
                    -Wl,-Bsymbolic-functions,--entry=sonde_enter
                    -Wl,--version-script=${CMAKE_BINARY_DIR}/sampler.map)
