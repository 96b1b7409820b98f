#include "cli/compiler_command.h"

#include <algorithm>
#include <filesystem>

#include "base/file.h"
#include "base/text.h"

namespace sonde {
namespace {

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

bool takes_next_argument(std::string_view option) {
  return is_one_of(option, {"-o",         "-x",        "-I",          "-D",
                            "-U",         "-L",        "-l",          "-T",
                            "-u",         "-z",        "-e",          "-B",
                            "-MF",        "-MT",       "-MQ",         "-MJ",
                            "-include",   "-imacros",  "-isystem",    "-iquote",
                            "-idirafter", "-isysroot", "-iprefix",    "-include-pch",
                            "-Xlinker",   "-Xclang",   "-Xassembler", "-Xpreprocessor",
                            "-mllvm",     "-target",   "--param",     "--sysroot",
                            "-dumpdir",   "-dumpbase", "-aux-info"});
}

// Splits at blanks, unless quoted or escaped.
std::vector<std::string> split_response_file(std::string_view text) {
  std::vector<std::string> words(1);
  char quote = '\0';
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\' && at + 1 < text.size()) {
      words.back() += text[++at];
    } else if (quote != '\0' ? c == quote : c == '"' || c == '\'') {
      quote = quote != '\0' ? '\0' : c;
    } else if (quote == '\0' && std::isspace(static_cast<unsigned char>(c))) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

void add_expanded(const std::vector<std::string>& arguments, int depth,
                  std::vector<std::string>& words) {
  constexpr int kDeepestNesting = 8;
  for (const std::string& argument : arguments) {
    const bool is_file = argument.starts_with('@') && depth < kDeepestNesting;
    if (const auto text = is_file ? read_file(argument.substr(1)) : std::nullopt) {
      add_expanded(split_response_file(*text), depth + 1, words);
    } else {
      words.push_back(argument);
    }
  }
}

bool is_header_file(const std::filesystem::path& path) {
  return is_one_of(path.extension().native(), {".h", ".hh", ".hpp", ".hxx"});
}

}  // namespace

CompilerCommand understand_compiler_command(const std::vector<std::string>& arguments) {
  using enum CompilerCommand::Goal;
  std::vector<std::string> words;
  add_expanded(arguments, 0, words);
  CompilerCommand command;
  std::vector<std::filesystem::path> inputs;
  std::string output;
  bool compiles_headers = false;
  const auto stop_at = [&](CompilerCommand::Goal goal) {
    command.goal = std::min(command.goal, goal);
  };
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (takes_next_argument(word) && i + 1 < words.size()) {
      const std::string& value = words[++i];
      if (word == "-o") output = value;
      compiles_headers |= word == "-x" && value.ends_with("-header");
    } else if (word == "-" || !word.starts_with('-')) {
      inputs.emplace_back(word);
    } else if (word.starts_with("-x")) {
      compiles_headers |= word.ends_with("-header");
    } else if (word.starts_with("-o")) {
      output = word.substr(2);
    } else if (word.starts_with("-fsanitize=") &&
               (contains(word, "address") || contains(word, "thread") ||
                contains(word, "memory"))) {
      command.sanitizer_option = word;
    }
    if (word == "-c") stop_at(kObjects);
    if (word == "-S") stop_at(kAssembly);
    if (is_one_of(word, {"-E", "-M", "-MM", "--version", "--help"})) stop_at(kNoCode);
    // Syntax checks and headers need the same options as code, but no object to link.
    if (word == "-fsyntax-only") stop_at(kAssembly);
  }
  if (compiles_headers || std::ranges::all_of(inputs, is_header_file)) stop_at(kAssembly);
  if (inputs.empty()) stop_at(kNoCode);
  if (command.goal != kObjects) return command;
  for (const std::filesystem::path& input : inputs) {
    command.objects.push_back(input.filename().replace_extension(".o"));
  }
  if (!output.empty()) command.objects = {output};
  return command;
}

}  // namespace sonde
