#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming): CLI11's own name
class App;
}

namespace sonde {

// Thrown for --help.
struct HelpWanted {
  std::string text;
};

// Declares the options of one verb, and parses them. It keeps CLI11, which is slow to compile, in
// one file. Names are written "-o,--output".
class VerbParser {
 public:
  VerbParser(std::string verb, std::string usage, std::string examples);
  ~VerbParser();

  // A heading in the help, for the options that follow.
  void section(const std::string& title);
  void flag(const std::string& names, bool& target, const std::string& help);
  // `take` is called for each occurrence, and throws Error for a bad value.
  void value(const std::string& names, const std::string& placeholder, const std::string& help,
             std::function<void(const std::string&)> take);
  void text(const std::string& names, const std::string& placeholder, std::string& target,
            const std::string& help);
  void list(const std::string& names, const std::string& placeholder,
            std::vector<std::string>& target, const std::string& help);
  // Accepted for samply's sake. It says that it does nothing, and is not in the help.
  void inert(const std::string& name, bool takes_value, const std::string& reason);

  // Returns the operands. If `ends_at_command`, all from the first that is no VAR=value is one.
  std::vector<std::string> parse(const std::vector<std::string>& arguments, bool ends_at_command);
  // Returns the one file that the verb reads.
  std::string parse_with_file(const std::vector<std::string>& arguments);

  bool was_given(const std::string& name) const;
  [[noreturn]] void fail_usage(std::string_view problem) const;

 private:
  void describe(std::string_view names, const std::string& placeholder, const std::string& help);
  bool takes_value(const std::string& name) const;
  // Returns whether the next argument is its value.
  bool take_option(const std::string& argument, std::vector<std::string>& options) const;

  std::unique_ptr<CLI::App> app_;
  std::string verb_;
  std::string usage_;
  std::string examples_;
  std::string help_;
};

}  // namespace sonde
