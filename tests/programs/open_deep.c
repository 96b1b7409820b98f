// Opens a plug-in that binds to libc first, and never calls dlsym. Usage: open_deep PATH
#define _GNU_SOURCE
#include <dlfcn.h>

int main(int argc, char** argv) { return argc != 2 || !dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND); }
