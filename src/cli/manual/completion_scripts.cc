#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "cli/manual/verb_manual.h"

namespace sonde {
namespace {

// How each shell is told what to offer for an option's value.
struct Offer {
  std::string bash;
  std::string zsh;
  std::string fish;
};

Offer offer_for(const OptionManual& option) {
  const std::string words = absl::StrJoin(option.choices, " ");
  if (!words.empty()) return {words, "(" + words + ")", " -xa '" + words + "'"};
  const std::string& value = option.placeholder;
  if (value == "FILE") return {"-f", "_files", " -rF"};
  if (value == "DIR") return {"-d", "_directories", " -xa '(__fish_complete_directories)'"};
  if (value.starts_with("PID")) return {"-p", "_pids", " -xa '(__fish_complete_pids)'"};
  return {"", " ", option.needs_value() ? " -x" : ""};
}

std::vector<OptionManual> options_of(const VerbManual& verb) {
  std::vector<OptionManual> options{{"-h", "--help", "", "Show the options"}};
  for (const OptionSection& section : verb.sections) {
    options.insert(options.end(), section.options.begin(), section.options.end());
  }
  return options;
}

std::vector<std::string> names_of(const OptionManual& option) {
  if (option.short_name.empty()) return {option.long_name};
  return {option.short_name, option.long_name};
}

std::string in_single_quotes(const std::string& text) {
  return "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}, {"\n", " "}}) + "'";
}

// Arguments: the verbs, and the cases that describe each.
constexpr std::string_view kBashScript = R"bash(# bash completion for sonde

_sonde() {{
  local cur=${{COMP_WORDS[COMP_CWORD]}} options='' operands='-f' at offer
  local -A values=()
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    mapfile -t COMPREPLY < <(compgen -W '{} --help --version' -- "$cur")
    return
  fi
  case ${{COMP_WORDS[1]}} in
{}  esac

  # bash makes a word of each "=", both in --mode=copy and in VAR=value.
  for ((at = 2; at < COMP_CWORD; ++at)); do
    local word=${{COMP_WORDS[at]}}
    if [[ ${{COMP_WORDS[at + 1]}} == = || ${{values[:$word]+set}} ]]; then
      [[ ${{COMP_WORDS[at + 1]}} != = ]] || ((++at))
      ((++at < COMP_CWORD)) || offer=${{values[:$word]-}}
    elif [[ $operands == -c && ($word == -- || $word != -*) ]]; then
      [[ $word != -- ]] || ((++at))
      if declare -F _command_offset >/dev/null; then
        _command_offset "$at"
        return
      fi
      ((at == COMP_CWORD)) || offer=-f
      break
    fi
  done
  [[ $cur != = ]] || cur=''
  if [[ ! ${{offer+set}} ]]; then
    [[ $cur == -* ]] && offer=$options || offer=$operands
  fi
  case $offer in
    -[cdf])
      compopt -o filenames 2>/dev/null
      mapfile -t COMPREPLY < <(compgen "$offer" -- "$cur")
      ;;
    -p) mapfile -t COMPREPLY < <(cd /proc && compgen -G "$cur*" -X '*[!0-9]*') ;;
    *) mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$cur") ;;
  esac
}}
complete -F _sonde sonde
)bash";

std::string bash_case(const VerbManual& verb) {
  std::vector<std::string> long_names;
  std::vector<std::string> values;
  for (const OptionManual& option : options_of(verb)) {
    long_names.push_back(option.long_name);
    if (!option.needs_value()) continue;
    for (const std::string& name : names_of(option)) {
      values.push_back(fmt::format("[:{}]='{}'", name, offer_for(option).bash));
    }
  }
  const std::string operands = verb.runs_command ? "-c"
                               : verb.operand_choices.empty()
                                   ? "-f"
                                   : absl::StrJoin(verb.operand_choices, " ");
  return fmt::format(
      "    {})\n      options='{}'\n      values=({})\n      operands='{}'\n      ;;\n", verb.name,
      absl::StrJoin(long_names, " "), absl::StrJoin(values, " "), operands);
}

std::string zsh_case(const VerbManual& verb) {
  std::vector<std::string> specifications;
  for (const OptionManual& option : options_of(verb)) {
    const std::string help = absl::StrReplaceAll(option.help, {{"]", "\\]"}, {":", "\\:"}});
    for (const std::string& name : names_of(option)) {
      specifications.push_back(in_single_quotes(
          option.needs_value()
              ? fmt::format("*{}{}[{}]:{}:{}", name, name == option.long_name ? "=" : "+", help,
                            option.placeholder, offer_for(option).zsh)
              : fmt::format("{}[{}]", name, help)));
    }
  }
  specifications.push_back(
      verb.runs_command ? "'(-)1:command:_command_names -e' '*::argument:_normal'"
      : verb.operand_choices.empty()
          ? "'*:file:_files'"
          : fmt::format("'1:name:({})'", absl::StrJoin(verb.operand_choices, " ")));
  return fmt::format("  {})\n    _arguments -s -S \\\n      {}\n    ;;\n", verb.name,
                     absl::StrJoin(specifications, " \\\n      "));
}

std::string fish_lines(const VerbManual& verb) {
  const std::string start = fmt::format("complete -c sonde -n '__sonde_is {}'", verb.name);
  std::string text = fmt::format("\ncomplete -c sonde -n __fish_use_subcommand -fa {} -d {}\n",
                                 verb.name, in_single_quotes(verb.purpose));
  std::vector<std::string> names_with_values;
  for (const OptionManual& option : options_of(verb)) {
    text += fmt::format("{}{} -l {}{} -d {}\n", start,
                        option.short_name.empty() ? "" : " -s " + option.short_name.substr(1),
                        option.long_name.substr(2), offer_for(option).fish,
                        in_single_quotes(option.help));
    if (option.needs_value()) names_with_values.push_back(absl::StrJoin(names_of(option), " "));
  }
  if (verb.runs_command) {
    text += fmt::format("{} -xa '(__fish_complete_subcommand --fcs-skip=2 -- {})'\n", start,
                        absl::StrJoin(names_with_values, " "));
  } else if (!verb.operand_choices.empty()) {
    text += fmt::format("{} -xa '{}'\n", start, absl::StrJoin(verb.operand_choices, " "));
  }
  return text;
}

}  // namespace

std::string bash_completions(const Manual& manual) {
  std::vector<std::string> names;
  std::string cases;
  for (const VerbManual& verb : manual) {
    names.push_back(verb.name);
    cases += bash_case(verb);
  }
  return fmt::format(kBashScript, absl::StrJoin(names, " "), cases);
}

std::string zsh_completions(const Manual& manual) {
  std::string verbs;
  std::string cases;
  for (const VerbManual& verb : manual) {
    verbs += fmt::format("    {}\n", in_single_quotes(verb.name + ':' + verb.purpose));
    cases += zsh_case(verb);
  }
  return fmt::format(
      "#compdef sonde\n\nif ((CURRENT == 2)); then\n  local -a verbs=(\n{}  )\n"
      "  _describe command verbs\n  return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n"
      "{}esac\n",
      verbs, cases);
}

std::string fish_completions(const Manual& manual) {
  std::string text =
      "# fish completion for sonde\n\nfunction __sonde_is\n"
      "    set -l words (commandline -opc)\n    test \"$words[2]\" = $argv[1]\nend\n";
  for (const VerbManual& verb : manual) text += fish_lines(verb);
  return text;
}

}  // namespace sonde
