# Sanitizes sonde_core and whatever links it. The agent and the access runtime come from the
# ordinary build: they run in other programs, where no sanitizer's runtime is.
if(SONDE_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined,fuzzer-no-link)
  # An index past the end of a span or a vector is often still inside the allocation.
  target_compile_definitions(sonde_core PUBLIC _GLIBCXX_ASSERTIONS)
elseif(SONDE_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "SONDE_SANITIZE is '${SONDE_SANITIZE}'. It must be address or thread.")
endif()
set(SONDE_SANITIZED_OPTIMIZATION -O1 CACHE STRING "-O0 builds sooner, and runs slower")
target_compile_options(sonde_core PUBLIC ${sanitizers} ${SONDE_SANITIZED_OPTIMIZATION}
                       -fno-omit-frame-pointer)
target_link_options(sonde_core PUBLIC ${sanitizers} -fuse-ld=lld)
