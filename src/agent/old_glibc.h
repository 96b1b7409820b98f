#pragma once

// The agent loads into programs on glibc 2.28, whichever it is built with. Every file of it starts
// with this one.

// 2.34 gave these a new version, as it moved them from libdl and libpthread to libc.
#define SONDE_FIRST_VERSION(name) asm(".symver " #name ", " #name "@" SONDE_FIRST_GLIBC_VERSION)
SONDE_FIRST_VERSION(dlopen);
SONDE_FIRST_VERSION(dlsym);
SONDE_FIRST_VERSION(pthread_getcpuclockid);
SONDE_FIRST_VERSION(pthread_key_create);
SONDE_FIRST_VERSION(pthread_key_delete);
SONDE_FIRST_VERSION(pthread_mutex_trylock);
SONDE_FIRST_VERSION(pthread_setspecific);
