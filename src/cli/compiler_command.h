#pragma once

#include <string>
#include <vector>

namespace sonde {

// What a command line of gcc or clang asks for.
struct CompilerCommand {
  enum class Goal : uint8_t { kNoCode, kAssembly, kObjects, kLink };

  Goal goal = Goal::kLink;
  std::vector<std::string> objects;  // the files written, for kObjects
  std::string sanitizer_option;      // a -fsanitize= that clashes with ours
};

// `arguments` follow the compiler's name. Response files are read.
CompilerCommand understand_compiler_command(const std::vector<std::string>& arguments);

}  // namespace sonde
