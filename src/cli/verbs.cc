#include "cli/verbs.h"

#include <array>

#include "cli/option_values.h"
#include "cli/terminal.h"
#include "cli/verb_parser.h"

namespace sonde {
namespace {

struct Verb {
  std::string_view name;
  std::string_view purpose;
  int (*run)(const std::vector<std::string>& arguments);
};

constexpr std::array kVerbs = {
    Verb{"record", "Run a program, or attach to one, and profile it", run_record},
    Verb{"top", "Show what a running program does, live in the terminal", run_top},
    Verb{"heap", "Run a program, or attach to one, and count its allocations", run_heap},
    Verb{"cc", "Compile so that `heap` can count reads and writes", run_cc},
    Verb{"report", "Print where the time or the memory went", run_report},
    Verb{"analyze", "Print what the scheduler did with each task and CPU", run_analyze},
    Verb{"diff", "Compare two profiles, and check limits in CI", run_diff},
    Verb{"load", "Open a profile in the Firefox Profiler", run_load},
    Verb{"import", "Convert a file of perf, pprof or another tool to a profile", run_import},
    Verb{"export", "Write an HTML report, a flame graph, or a file for other tools", run_export},
    Verb{"merge", "Join the profiles of several runs, ranks or hosts", run_merge},
    Verb{"doctor", "Say what this machine allows, and how to get more", run_doctor},
    Verb{"help", "Explain every option of a command", run_help},
    Verb{"completions", "Print completions for bash, zsh or fish", run_completions},
};

std::vector<std::string> verb_names() {
  std::vector<std::string> names;
  for (const Verb& verb : kVerbs) names.emplace_back(verb.name);
  return names;
}

const Verb& verb_named(std::string_view name) {
  for (const Verb& verb : kVerbs) {
    if (verb.name == name) return verb;
  }
  throw UsageError(fmt::format("unknown command \"{}\"{}; see `sonde --help`", name,
                               suggestion_for(name, verb_names())));
}

// A verb declares its options only as it starts to run.
VerbManual manual_of(const Verb& verb) {
  VerbManual manual;
  try {
    verb.run({"--help"});
  } catch (const HelpWanted& wanted) {
    manual = wanted.manual;
  }
  manual.purpose = verb.purpose;
  return manual;
}

Manual manual_of_all_verbs() {
  Manual manual;
  for (const Verb& verb : kVerbs) manual.push_back(manual_of(verb));
  return manual;
}

std::string overview_of_verbs() {
  std::string lines;
  for (const Verb& verb : kVerbs) {
    lines += fmt::format("  {:<12} {}\n", verb.name, verb.purpose);
  }
  return fmt::format(
      "sonde shows where a program's time and memory go.\n\n"
      "Usage: sonde COMMAND [OPTIONS]\n       sonde --version\n\n{}\n"
      "Start with:  sonde record ./my-program its-arguments\n"
      "Run `sonde COMMAND --help` for the options of a command.\n",
      lines);
}

}  // namespace

int run_help(const std::vector<std::string>& arguments) {
  VerbParser parser("help",
                    "Usage: sonde help [COMMAND]\n"
                    "       sonde help --format man|markdown\n\n"
                    "Explains every option of a command, or writes the whole manual.",
                    "  sonde help record\n"
                    "  sonde help --format man > sonde.1\n");
  parser.section("Output");
  std::string (*write_manual)(const Manual&) = nullptr;
  parser.choice("-f,--format", "", {"man", "markdown"}, "Write the manual of all commands",
                [&](size_t index) { write_manual = index == 0 ? man_page : markdown_reference; });
  const std::vector<std::string> names = parser.parse_with_choices(arguments, verb_names());
  if (names.size() > (write_manual ? 0 : 1)) parser.fail_usage("give one command, or --format");
  print_to_stdout(write_manual    ? write_manual(manual_of_all_verbs())
                  : names.empty() ? overview_of_verbs()
                                  : help_text(manual_of(verb_named(names[0])), true));
  return 0;
}

int run_completions(const std::vector<std::string>& arguments) {
  VerbParser parser(
      "completions",
      "Usage: sonde completions bash|zsh|fish\n\n"
      "Prints a script with which that shell completes sonde's commands and options.\n"
      "Installing sonde puts them in place already.",
      "  source <(sonde completions bash)\n"
      "  sonde completions fish > sonde.fish\n");
  const std::vector<std::string> shells =
      parser.parse_with_choices(arguments, {"bash", "zsh", "fish"});
  if (shells.size() != 1) parser.fail_usage("name one of bash, zsh and fish");
  const auto write_script = shells[0] == "bash"  ? bash_completions
                            : shells[0] == "zsh" ? zsh_completions
                                                 : fish_completions;
  print_to_stdout(write_script(manual_of_all_verbs()));
  return 0;
}

int run_verb(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    print_to_stderr(overview_of_verbs());
    return kUsageStatus;
  }
  const std::string& name = arguments[0];
  if (name == "-h" || name == "--help") {
    print_to_stdout(overview_of_verbs());
    return 0;
  }
  if (name == "-V" || name == "--version") {
    print_to_stdout("sonde " SONDE_VERSION "\n");
    return 0;
  }
  try {
    return verb_named(name).run({arguments.begin() + 1, arguments.end()});
  } catch (const HelpWanted& wanted) {
    print_to_stdout(help_text(wanted.manual, false));
    return 0;
  }
}

}  // namespace sonde
