// bin/sonde in the tarball. It starts libexec/sonde on the system's glibc, libstdc++ and OpenSSL,
// which get its security fixes. Where those are too old or missing, it takes the ones in fallback/.
// A script would not do: a shell changes the environment, which profiled programs inherit.
#include <alloca.h>
#include <gnu/libc-version.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstring>

#include "base/arch.h"

namespace {

using Path = std::array<char, PATH_MAX>;

constexpr bool kIsArm = sonde::kHostArch == sonde::Arch::kAarch64;

Path joined(const char* folder, const char* name) {
  Path path{};
  return snprintf(path.data(), path.size(), "%s/%s", folder, name) < PATH_MAX ? path : Path();
}

bool has_library(const char* name) {
  const std::array folders = {kIsArm ? "/usr/lib/aarch64-linux-gnu" : "/usr/lib/x86_64-linux-gnu",
                              "/usr/lib64", "/usr/lib"};
  return std::ranges::any_of(
      folders, [&](const char* folder) { return access(joined(folder, name).data(), R_OK) == 0; });
}

bool system_will_do() {
  Path built_with{};
  snprintf(built_with.data(), built_with.size(), "%d.%d", __GLIBC__, __GLIBC_MINOR__);
  return strverscmp(gnu_get_libc_version(), built_with.data()) >= 0 && has_library("libssl.so.3") &&
         has_library("libstdc++.so.6");
}

}  // namespace

int main(int count, char** arguments) {
  Path tree{};
  if (readlink("/proc/self/exe", tree.data(), tree.size() - 1) > 0) {
    for (int level = 0; level < 2 && strchr(tree.data(), '/'); ++level) {
      *strrchr(tree.data(), '/') = '\0';
    }
  }
  Path program = joined(tree.data(), "libexec/sonde");
  Path loader = joined(tree.data(), "fallback/ld.so");
  // $ORIGIN is the program's folder. The tree's own path might have a colon.
  const char* const start[] = {loader.data(), "--library-path", "$ORIGIN/../fallback",
                               program.data()};
  auto** all = static_cast<const char**>(alloca(sizeof start + count * sizeof(char*)));
  std::copy_n(arguments + 1, count, std::ranges::copy(start, all).out);
  const char** command = system_will_do() ? all + 3 : all;
  execv(command[0], const_cast<char**>(command));
  perror(command[0]);
  return 1;
}
