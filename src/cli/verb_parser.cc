#include "cli/verb_parser.h"

#include <CLI/CLI.hpp>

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
                       const std::string& help, std::function<void(const std::string&)> take) {
  describe(names, placeholder, help);
  CLI::Option* option =
      app_->add_option(names)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  option->each([take = std::move(take), option](const std::string& given) {
    try {
      if (given.empty() && option->get_name() != "--instance") fail("its value is empty");
      take(given);
    } catch (const Error& error) {
      throw UsageError(fmt::format("{}: {}", option->get_name(), error.what()));
    }
  });
}

void VerbParser::choice(const std::string& names, const std::string& placeholder,
                        const std::vector<std::string>& choices, const std::string& help,
                        std::function<void(size_t)> take) {
  value(names, placeholder.empty() ? join(choices, "|") : placeholder, help,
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
  const auto say = [name, reason] {
    print_note(fmt::format("{} does nothing: {}.", name, reason));
  };
  if (takes_value) {
    value(name, "", "", [say](const std::string&) { say(); });
  } else {
    app_->add_flag_callback(name, say);
  }
}

bool VerbParser::takes_value(const std::string& name) const {
  if (const CLI::Option* option = app_->get_option_no_throw(name)) {
    return option->get_items_expected_max() > 0;
  }
  std::vector<std::string> known;
  for (const CLI::Option* option : app_->get_options()) known.push_back(option->get_name());
  fail_usage(fmt::format("unknown option {}{}", name, suggestion_for(name, known)));
}

bool VerbParser::take_option(const std::string& argument, std::vector<std::string>& options) const {
  options.push_back(argument);
  if (!argument.starts_with("--")) {
    if (app_->get_option_no_throw("-" + argument)) {
      fail_usage(fmt::format("unknown option {0} (did you mean -{0}?)", argument));
    }
    for (size_t at = 1; at < argument.size(); ++at) {
      if (takes_value({'-', argument[at]})) return at + 1 == argument.size();
    }
    return false;
  }
  const size_t equals = argument.find('=');
  if (!takes_value(argument.substr(0, equals))) return false;
  if (equals == argument.size() - 1) fail_usage(fmt::format("{} needs a value", argument));
  // These two take a value only after "=".
  if (argument == "--include-args") options.back() += "=100";
  if (argument == "--coreclr") options.back() += "=enabled";
  return !contains(options.back(), "=");
}

std::vector<std::string> VerbParser::parse(const std::vector<std::string>& arguments,
                                           bool ends_at_command) {
  std::vector<std::string> options;
  std::vector<std::string> operands;
  auto next = arguments.begin();
  for (; next != arguments.end() && *next != "--"; ++next) {
    if (next->size() < 2 || !next->starts_with('-')) {
      if (ends_at_command && !is_environment_setting(*next)) break;
      operands.push_back(*next);
    } else if (take_option(*next, options)) {
      if (next + 1 == arguments.end()) fail_usage(fmt::format("{} needs a value", *next));
      options.push_back(*++next);
    }
  }
  if (next != arguments.end() && *next == "--") ++next;
  operands.insert(operands.end(), next, arguments.end());
  try {
    app_->parse(std::vector(options.rbegin(), options.rend()));
  } catch (const CLI::CallForHelp&) {
    manual_.runs_command = ends_at_command;
    throw HelpWanted{manual_};
  } catch (const CLI::ParseError& error) {
    fail_usage(error.what());
  }
  return operands;
}

std::string VerbParser::parse_with_file(const std::vector<std::string>& arguments) {
  const std::vector<std::string> operands = parse(arguments, false);
  if (operands.empty()) fail_usage("no file was given");
  if (operands.size() > 1) fail_usage(fmt::format("\"{}\" is one file too many", operands[1]));
  return operands[0];
}

std::vector<std::string> VerbParser::parse_with_choices(const std::vector<std::string>& arguments,
                                                        const std::vector<std::string>& choices) {
  manual_.operand_choices = choices;
  std::vector<std::string> operands = parse(arguments, false);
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
