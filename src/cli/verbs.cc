#include "cli/verbs.h"

#include <array>

#include "cli/option_values.h"
#include "cli/verb_parser.h"
#include "session/options.h"

namespace sonde {

std::span<const Verb> all_verbs() {
  static constexpr std::array kVerbs = {
      Verb{"record", "Run a program, or attach to one, and profile it", run_record},
      Verb{"heap", "Run a program, and count its allocations", run_heap},
      Verb{"cc", "Compile so that `heap` can count reads and writes", run_cc},
      Verb{"report", "Print where the time or the memory went", run_report},
      Verb{"analyze", "Print what the scheduler did with each task and CPU", run_analyze},
      Verb{"diff", "Compare two profiles, and check limits in CI", run_diff},
      Verb{"load", "Open a profile in the Firefox Profiler", run_load},
      Verb{"import", "Convert a perf.data, a trace.dat or a DHAT file to a profile", run_import},
      Verb{"export", "Write an HTML report, a flame graph, or a file for other tools", run_export},
      Verb{"merge", "Join the profiles of several runs, ranks or hosts", run_merge},
      Verb{"doctor", "Say what this machine allows, and how to get more", run_doctor},
      Verb{"help", "Explain every option of a command", run_help},
      Verb{"completions", "Print completions for bash, zsh or fish", run_completions},
  };
  return kVerbs;
}

std::vector<std::string> verb_names() {
  std::vector<std::string> names;
  for (const Verb& verb : all_verbs()) names.emplace_back(verb.name);
  return names;
}

const Verb& verb_named(std::string_view name) {
  for (const Verb& verb : all_verbs()) {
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
  for (const Verb& verb : all_verbs()) manual.push_back(manual_of(verb));
  return manual;
}

std::string overview_of_verbs() {
  std::string lines;
  for (const Verb& verb : all_verbs()) {
    lines += fmt::format("  {:<12} {}\n", verb.name, verb.purpose);
  }
  return fmt::format(
      "sonde shows where a program's time and memory go.\n\n"
      "Usage: sonde COMMAND [OPTIONS]\n       sonde --version\n\n{}\n"
      "Start with:  sonde record ./my-program its-arguments\n"
      "Run `sonde COMMAND --help` for the options of a command.\n",
      lines);
}

}  // namespace sonde
