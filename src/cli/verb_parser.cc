#include "cli/verb_parser.h"

#include <CLI/CLI.hpp>
#include <absl/strings/str_join.h>

#include "base/text.h"
#include "cli/option_values.h"
#include "cli/terminal.h"
#include "os/launching.h"

namespace sonde {

VerbParser::VerbParser(std::string verb, std::string_view usage, std::string_view examples)
    : app_(std::make_unique<CLI::App>()), manual_{.name = std::move(verb)} {
  for (std::string_view line; !(line = take_until(usage, '\n')).empty();) {
    manual_.synopses.emplace_back(line.substr(line.find("sonde")));
  }
  manual_.description = usage;
  for_each_line(examples, [&](std::string_view line) { manual_.examples.emplace_back(line); });
}

VerbParser::~VerbParser() = default;

void VerbParser::section(const std::string& title) {
  manual_.sections.push_back({title});
  declares_rare_options_ = false;
}

void VerbParser::rare_options() { declares_rare_options_ = true; }

void VerbParser::describe(std::string_view names, const std::string& placeholder,
                          const std::string& help) {
  if (help.empty()) return;
  OptionManual option{.placeholder = placeholder, .help = help, .is_rare = declares_rare_options_};
  if (!names.starts_with("--")) option.short_name = take_until(names, ',');
  option.long_name = take_until(names, ',');
  manual_.sections.back().options.push_back(std::move(option));
}

void VerbParser::flag(const std::string& names, bool& target, const std::string& help) {
  describe(names, "", help);
  app_->add_flag(names, target);
}

void VerbParser::flag(const std::string& names, const std::string& help,
                      std::function<void()> take) {
  describe(names, "", help);
  app_->add_flag_callback(names, std::move(take));
}

void VerbParser::value(const std::string& names, const std::string& placeholder,
                       const std::string& help, Take take) {
  describe(names, placeholder, help);
  takers_.emplace_back(app_->add_option(names)->take_all(), std::move(take));
}

void VerbParser::optional_value(const std::string& name, const std::string& placeholder,
                                const std::string& usual, const std::string& help, Take take) {
  describe(name, placeholder, help);
  takers_.emplace_back(app_->add_flag(fmt::format("{}{{{}}}", name, usual))->take_all(),
                       std::move(take));
}

void VerbParser::choice(const std::string& names, const std::string& placeholder,
                        const std::vector<std::string>& choices, const std::string& help,
                        std::function<void(size_t)> take) {
  value(names, placeholder.empty() ? absl::StrJoin(choices, "|") : placeholder, help,
        [choices, take = std::move(take)](const std::string& given) {
          take(parse_choice(given, choices));
        });
  offer(choices);
}

void VerbParser::offer(std::vector<std::string> choices) {
  manual_.sections.back().options.back().choices = std::move(choices);
}

void VerbParser::text(const std::string& names, const std::string& placeholder, std::string& target,
                      const std::string& help) {
  value(names, placeholder, help, [&target](const std::string& given) { target = given; });
}

void VerbParser::list(const std::string& names, const std::string& placeholder,
                      std::vector<std::string>& target, const std::string& help) {
  value(names, placeholder, help, [&target](const std::string& given) { target.push_back(given); });
}

void VerbParser::inert(const std::string& name, bool takes_value, const std::string& reason) {
  const auto say = [name, reason](const std::string&) {
    print_note(fmt::format("{} does nothing: {}.", name, reason));
  };
  takes_value ? value(name, "", "", say) : optional_value(name, "", "on", "", say);
}

// CLI11 would read "-output" as "-o utput", and give "--output=" the next word.
void VerbParser::refuse_lookalikes(std::span<const std::string> words) const {
  for (const std::string& word : words) {
    if (word == "--") break;
    if (word.starts_with('-') && app_->get_option_no_throw("-" + word)) {
      fail_usage(fmt::format("unknown option {0} (did you mean -{0}?)", word));
    }
    if (word.ends_with('=') && word.starts_with("--") &&
        app_->get_option_no_throw(word.substr(0, word.size() - 1))) {
      fail_usage(fmt::format("{} needs a value", word));
    }
  }
}

void VerbParser::fail_unknown_option(const std::string& word) const {
  const std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
  std::vector<std::string> known;
  for (const CLI::Option* option : app_->get_options()) known.push_back(option->get_name());
  fail_usage(fmt::format("unknown option {}{}", name, suggestion_for(name, known)));
}

void VerbParser::take_values() const {
  for (const auto& [option, take] : takers_) {
    try {
      for (const std::string& given : option->results()) {
        if (given.empty() && option->get_name() != "--instance") fail("its value is empty");
        take(given);
      }
    } catch (const Error& error) {
      throw UsageError(fmt::format("{}: {}", option->get_name(), error.what()));
    }
  }
}

std::vector<std::string> VerbParser::parse(const std::vector<std::string>& arguments,
                                           bool ends_at_command) {
  app_->set_help_flag();  // CLI11's own would win over mistakes in the other options
  app_->add_flag("-h,--help");
  app_->allow_extras()->prefix_command(ends_at_command)->validate_positionals();
  std::vector<std::string> operands;
  app_->add_option("SETTING", operands)->check([&](const std::string& word) {
    return ends_at_command && is_environment_setting(word) ? "" : "not a setting";
  });
  try {
    app_->parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ArgumentMismatch&) {
    fail_usage(fmt::format("{} needs a value", arguments.back()));
  } catch (const CLI::ParseError& error) {
    fail_usage(error.what());
  }

  // What CLI11 left over, in order: unknown options, operands, and any "--".
  std::vector<std::string> rest = app_->remaining();
  const auto is_option = [](const std::string& word) { return word.size() > 1 && word[0] == '-'; };
  const auto options_end = std::ranges::find_if(rest, [&](const std::string& word) {
    return word == "--" || (ends_at_command && !is_option(word));
  });
  refuse_lookalikes(std::span(arguments).first(arguments.size() - (rest.end() - options_end)));
  if (const auto unknown = std::find_if(rest.begin(), options_end, is_option);
      unknown != options_end) {
    fail_unknown_option(*unknown);
  }
  if (options_end != rest.end() && *options_end == "--") rest.erase(options_end);
  operands.insert(operands.end(), rest.begin(), rest.end());

  take_values();
  manual_.runs_command = ends_at_command;
  if (was_given("--help")) throw HelpWanted{manual_};
  return operands;
}

std::string VerbParser::only_file(const std::vector<std::string>& operands) const {
  if (operands.empty()) fail_usage("no file was given");
  if (operands.size() > 1) fail_usage(fmt::format("\"{}\" is one file too many", operands[1]));
  return operands[0];
}

std::vector<std::string> VerbParser::parse_with_choices(const std::vector<std::string>& arguments,
                                                        const std::vector<std::string>& choices) {
  manual_.operand_choices = choices;
  std::vector<std::string> operands = parse(arguments);
  try {
    for (const std::string& operand : operands) parse_choice(operand, choices);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return operands;
}

bool VerbParser::was_given(const std::string& name) const { return app_->count(name) != 0; }

void VerbParser::fail_usage(std::string_view problem) const {
  throw UsageError(fmt::format("{}; see `sonde {} --help`", problem, manual_.name));
}

}  // namespace sonde
