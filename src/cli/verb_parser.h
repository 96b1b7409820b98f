#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cli/manual/verb_manual.h"

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's own name
class App;
class Option;
}  // namespace CLI

namespace sonde {

// Thrown for --help.
struct HelpWanted {
  VerbManual manual;
};

// Declares the options of one verb, and parses them. It keeps CLI11, which is slow to compile, in
// one file. Names are written "-o,--output".
class VerbParser {
 public:
  // Is called for each occurrence of an option, and throws Error for a bad value.
  using Take = std::function<void(const std::string&)>;

  // `usage` has the lines that start with "Usage:", a blank one, and the description.
  VerbParser(std::string verb, std::string_view usage, std::string_view examples);
  ~VerbParser();

  // A heading in the help, for the options that follow.
  void section(const std::string& title);
  // --help only names the remaining options of the section.
  void rare_options();
  void flag(const std::string& names, bool& target, const std::string& help);
  void flag(const std::string& names, const std::string& help, std::function<void()> take);
  void value(const std::string& names, const std::string& placeholder, const std::string& help,
             Take take);
  // A value must follow "=". Without one, `take` gets `usual`.
  void optional_value(const std::string& name, const std::string& placeholder,
                      const std::string& usual, const std::string& help, Take take);
  // `take` gets the index. Without a placeholder, the help shows the choices in its place.
  void choice(const std::string& names, const std::string& placeholder,
              const std::vector<std::string>& choices, const std::string& help,
              std::function<void(size_t)> take);
  // Sets the completions of the option declared last, without restricting its values.
  void offer(std::vector<std::string> choices);
  void text(const std::string& names, const std::string& placeholder, std::string& target,
            const std::string& help);
  void list(const std::string& names, const std::string& placeholder,
            std::vector<std::string>& target, const std::string& help);
  // An option of samply's that is accepted with a note, and is not in the help.
  void inert(const std::string& name, bool takes_value, const std::string& reason);

  // Returns the operands. If `ends_at_command`, options end at an operand other than VAR=value.
  std::vector<std::string> parse(const std::vector<std::string>& arguments,
                                 bool ends_at_command = false);
  // Returns the operands, each of which is one of `choices`.
  std::vector<std::string> parse_with_choices(const std::vector<std::string>& arguments,
                                              const std::vector<std::string>& choices);

  // Throws unless given one file.
  std::string only_file(const std::vector<std::string>& operands) const;
  bool was_given(const std::string& name) const;
  [[noreturn]] void fail_usage(std::string_view problem) const;

 private:
  void describe(std::string_view names, const std::string& placeholder, const std::string& help);
  void refuse_lookalikes(std::span<const std::string> words) const;
  [[noreturn]] void fail_unknown_option(const std::string& word) const;
  void take_values() const;

  std::unique_ptr<CLI::App> app_;
  std::vector<std::pair<const CLI::Option*, Take>> takers_;
  VerbManual manual_;
  bool declares_rare_options_ = false;
};

}  // namespace sonde
