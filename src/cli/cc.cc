#include <unistd.h>

#include <algorithm>

#include "base/arch.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "base/output_file.h"
#include "base/temporary_directory.h"
#include "base/text.h"
#include "cli/compiler_command.h"
#include "cli/verb_parser.h"
#include "cli/verbs.h"
#include "object/object_file.h"
#include "os/installation.h"
#include "os/launching.h"

namespace sonde {
namespace {

using Goal = CompilerCommand::Goal;

// How many words name the compiler: two in "ccache gcc".
size_t compiler_word_count(const std::vector<std::string>& words) {
  const std::string_view first = base_name(words[0]);
  return words.size() > 1 && (first.ends_with("ccache") || first == "distcc") ? 2 : 1;
}

bool is_clang(const std::string& compiler) {
  const std::string real_path = resolve_links(find_program(compiler, environment_value("PATH")));
  for (const std::string_view name : {base_name(compiler), base_name(real_path)}) {
    if (contains(name, "clang")) return true;
    if (contains(name, "gcc") || contains(name, "g++")) return false;
  }
  std::string version;
  run_helper_program({compiler, "--version"}, &version);
  if (!contains(version, "clang") && !contains(version, "Free Software Foundation")) {
    fail("{} is neither gcc nor clang; for other programs, use `sonde heap --engine valgrind`",
         compiler);
  }
  return contains(version, "clang");
}

// In a link command, -fsanitize=thread would make gcc add libtsan. A specs file gives the option
// to cc1 alone.
std::string write_gcc_specs(const TemporaryDirectory& directory) {
  const std::string path = directory.path() + "/specs";
  OutputFile file(path);
  file.write("*cc1_options:\n+ -fsanitize=thread \n");  // the next option follows directly
  file.commit();
  return "-specs=" + path;
}

// Link-time optimisation would instrument in the linker, which we may not be running.
std::vector<std::string> instrumentation_options(bool for_clang, Goal goal) {
  std::vector<std::string> options = {"-fno-lto", "-U_FORTIFY_SOURCE"};
  if (for_clang) {
    options.insert(options.end(), {"-fsanitize=thread", "-fno-sanitize-link-runtime",
                                   "-fno-sanitize-thread-func-entry-exit", "-mllvm",
                                   "-tsan-instrument-read-before-write", "-Qunused-arguments"});
    return options;
  }
  if (goal != Goal::kLink) options.emplace_back("-fsanitize=thread");
  options.insert(options.end(),
                 {"-U__SANITIZE_THREAD__", "--param=tsan-instrument-func-entry-exit=0", "-Wno-tsan",
                  "-fno-tree-loop-distribute-patterns"});
  if (kHostArch == Arch::kX86_64) options.emplace_back("-mstringop-strategy=libcall");
  // gcc would inline these functions after instrumenting, and the agent can see only calls.
  for (const char* name : {"memcpy", "memmove", "mempcpy", "memset", "memcmp", "memchr", "bzero",
                           "bcopy", "bcmp", "strcpy", "stpcpy", "strncpy", "stpncpy", "strcat",
                           "strncat", "strcmp", "strncmp", "sprintf", "snprintf"}) {
    options.push_back(fmt::format("-fno-builtin-{}", name));
  }
  return options;
}

// A compiler launcher never sees the link, so each object must bring the access runtime.
void add_runtime(const std::string& object, const std::string& runtime) {
  const SharedObject file = ObjectFile::try_open(object);
  if (!file || !contains(file->symbol_names(), "__tsan_")) return;
  const std::string joined = object + ".sonde";
  std::string problem = fmt::format("it is not for {}", arch_name(kHostArch));
  if (file->arch_name() == arch_name(kHostArch) &&
      run_helper_program({"ld", "-r", object, runtime, "-o", joined}, &problem).shell_status() ==
          0) {
    if (rename(joined.c_str(), object.c_str()) == 0) return;
    problem = errno_text();
  }
  unlink(joined.c_str());
  unlink(object.c_str());  // or make would not retry
  fail("cannot add the access runtime to {}: {}", object, trim(problem));
}

}  // namespace

int run_cc(const std::vector<std::string>& arguments) {
  VerbParser parser("cc",
                    "Usage: sonde cc COMPILER ARGUMENTS...\n\n"
                    "Runs gcc or clang so that `sonde heap` can count the program's reads and\n"
                    "writes. The program still runs by itself, a little slower.",
                    "  sonde cc gcc -O2 -g main.c -o main\n"
                    "  make CC='sonde cc gcc' CXX='sonde cc g++'\n"
                    "  cmake -B build '-DCMAKE_CXX_COMPILER_LAUNCHER=sonde;cc'\n");
  // All that follows the compiler's name is the compiler's.
  std::vector<std::string> words = parser.parse(arguments, true);
  if (words.empty()) parser.fail_usage("no compiler was given");
  const size_t count = compiler_word_count(words);
  const CompilerCommand command = understand_compiler_command({words.begin() + count, words.end()});
  if (command.goal == Goal::kNoCode) return run_helper_program(words).shell_status();
  if (!command.sanitizer_option.empty()) {
    fail("accesses cannot be counted together with {}; leave that out", command.sanitizer_option);
  }
  const std::string runtime = find_installed_file("sonde-access.o");
  const bool for_clang = is_clang(words[count - 1]);
  std::ranges::move(instrumentation_options(for_clang, command.goal), std::back_inserter(words));
  std::optional<TemporaryDirectory> directory;
  if (command.goal == Goal::kLink) {
    if (!for_clang) words.push_back(write_gcc_specs(directory.emplace()));
    words.insert(words.end(), {"-x", "none", runtime, "-ldl"});  // for glibc before 2.34
  }
  if (const int status = run_helper_program(words).shell_status()) return status;
  for (const std::string& object : command.objects) add_runtime(object, runtime);
  return 0;
}

}  // namespace sonde
