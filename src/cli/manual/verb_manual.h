#pragma once

#include <string>
#include <vector>

// What a verb says of itself as it declares its options. The help, the man page, the reference and
// the shells' completions are all written from this, so none can fall behind.

namespace sonde {

struct OptionManual {
  std::string short_name;  // "-o", or empty
  std::string long_name;
  std::string placeholder;           // for its value; empty if it has none
  std::string help;                  // broken into lines
  std::vector<std::string> choices;  // of its value, if there are few
  bool is_rare = false;              // --help gives only its name

  // Such a value is written after "=", never as the next word.
  bool has_optional_value() const { return placeholder.starts_with('['); }
  bool needs_value() const { return !placeholder.empty() && !has_optional_value(); }
  // As in "--output FILE".
  std::string long_spelling() const { return long_name + (needs_value() ? " " : "") + placeholder; }
  bool operator==(const OptionManual&) const = default;
};

struct OptionSection {
  std::string title;
  std::vector<OptionManual> options;

  bool operator==(const OptionSection&) const = default;
};

struct VerbManual {
  std::string name;
  std::string purpose;  // one line, for the list of verbs
  std::vector<std::string> synopses;
  std::string description;
  std::vector<OptionSection> sections;
  std::vector<std::string> examples;
  // Its operands are files, unless one of these says otherwise.
  bool runs_command = false;
  std::vector<std::string> operand_choices;
};

using Manual = std::vector<VerbManual>;

std::string help_text(const VerbManual& verb, bool explains_rare_options);

// The whole manual: every verb, the exit statuses and the environment.
std::string man_page(const Manual& manual);
std::string markdown_reference(const Manual& manual);  // docs/commands.md

std::string bash_completions(const Manual& manual);
std::string zsh_completions(const Manual& manual);
std::string fish_completions(const Manual& manual);

}  // namespace sonde
