#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/text.h"
#include "cli/manual/verb_manual.h"

namespace sonde {
namespace {

struct Definition {
  std::string term;
  std::string meaning;
};
using Definitions = std::vector<Definition>;

// Text may have `code` in it, as in Markdown.
class Markup {
 public:
  virtual ~Markup() = default;
  virtual std::string heading(std::string_view title) const = 0;
  virtual std::string subheading(std::string_view title) const = 0;
  virtual std::string paragraph(std::string_view text) const = 0;
  virtual std::string commands(const std::vector<std::string>& lines) const = 0;
  virtual std::string definitions(std::string_view title, const Definitions& rows) const = 0;
};

class Roff final : public Markup {
 public:
  std::string heading(std::string_view title) const override {
    return fmt::format(".SH \"{}\"\n", absl::AsciiStrToUpper(std::string(title)));
  }
  std::string subheading(std::string_view title) const override {
    return fmt::format(".SS \"{}\"\n", title);
  }
  std::string paragraph(std::string_view text) const override { return ".PP\n" + prose(text); }
  std::string commands(const std::vector<std::string>& lines) const override {
    return fmt::format(".PP\n.EX\n{}\n.EE\n", escaped(absl::StrJoin(lines, "\n")));
  }
  std::string definitions(std::string_view /*title*/, const Definitions& rows) const override {
    std::string text;
    for (const auto& [term, meaning] : rows) {
      text += fmt::format(".TP\n\\fB{}\\fR\n{}", escaped(term), prose(meaning));
    }
    return text;
  }

 private:
  // Else hyphens and quotes could not be pasted into a shell.
  static std::string escaped(std::string_view text) {
    return absl::StrReplaceAll(
        std::string(text),
        {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"~", "\\(ti"}, {"\n.", "\n\\&."}});
  }
  static std::string prose(std::string_view text) {
    std::string roff;
    for (bool is_code = false; !text.empty(); is_code = !is_code) {
      const std::string part = escaped(take_until(text, '`'));
      roff += is_code ? fmt::format("\\fB{}\\fR", part) : part;
    }
    return (roff.starts_with('.') ? "\\&" : "") + roff + '\n';
  }
};

class Markdown final : public Markup {
 public:
  std::string heading(std::string_view title) const override {
    return fmt::format("\n## {}\n", title);
  }
  std::string subheading(std::string_view title) const override {
    return fmt::format("\n### {}\n", title);
  }
  std::string paragraph(std::string_view text) const override {
    return fmt::format("\n{}\n", text);
  }
  std::string commands(const std::vector<std::string>& lines) const override {
    return fmt::format("\n```sh\n{}\n```\n", absl::StrJoin(lines, "\n"));
  }
  std::string definitions(std::string_view title, const Definitions& rows) const override {
    std::string text = fmt::format("\n| {} | |\n|---|---|\n", title);
    for (const auto& [term, meaning] : rows) {
      text += fmt::format("| `{}` | {} |\n", cell(term), cell(meaning));
    }
    return text;
  }

 private:
  static std::string cell(const std::string& text) {
    return absl::StrReplaceAll(text, {{"|", "\\|"}, {"\n", " "}});
  }
};

Definitions exit_statuses() {
  return {
      {"0", "Success"},
      {"1", "Failure, such as a file that cannot be read, or a limit that `diff` could not decide"},
      {"2", "A mistake on the command line"},
      {"3", "`diff` found a limit exceeded"},
      {"126, 127", "The program could not be run, or was not found"}};
}

Definitions environment_variables() {
  return {
      {"BROWSER", "The command that opens the viewer; %s stands for the URL"},
      {"PROFILER_URL", "Another copy of the Firefox Profiler"},
      {"SAMPLY_SERVER_URL", "What to call sonde's server in the viewer's URL, behind a proxy"},
      {"SONDE_VIEWER_LIMIT_BYTES", "sonde warns that a profile larger than this may not open"},
      {"SONDE_HEAP_ALLOWANCE_MB",
       "What the heap agent may take in a process under `ulimit -v` or `-d`; 4 unless set"},
      {"SONDE_USE_DEBUGINFOD", "If set, the same as `--debuginfod`. So is SAMPLY_USE_DEBUGINFOD"},
      {"DEBUGINFOD_URLS", "The servers for `--debuginfod`"},
      {"DEBUGINFOD_TIMEOUT", "How many seconds to wait for one; 0 is no limit"},
      {"PERF_BUILDID_DIR", "perf's cache of binaries, if it is not ~/.debug"},
      {"XDG_CACHE_HOME", "Symbols are cached under it. The default is ~/.cache"},
      {"VALGRIND", "The program for `heap --engine valgrind`"},
      {"TMPDIR", "Where temporary files go"},
      {"NO_COLOR", "If set, there is no colour"},
      {"COLUMNS", "The width of reports that do not go to a terminal. The default is 120"}};
}

Definitions definitions_of(const OptionSection& section) {
  Definitions rows;
  for (const OptionManual& option : section.options) {
    const std::string short_part = option.short_name.empty() ? "" : option.short_name + ", ";
    rows.push_back({short_part + option.long_spelling(), option.help});
  }
  return rows;
}

// The sections that several verbs have alike, and whose title no other section has.
std::vector<OptionSection> shared_sections(const Manual& manual) {
  std::vector<OptionSection> all;
  for (const VerbManual& verb : manual) {
    all.insert(all.end(), verb.sections.begin(), verb.sections.end());
  }
  std::vector<OptionSection> shared;
  for (const OptionSection& section : all) {
    const auto count = std::ranges::count(all, section);
    if (count > 1 && count == std::ranges::count(all, section.title, &OptionSection::title) &&
        std::ranges::count(shared, section) == 0) {
      shared.push_back(section);
    }
  }
  return shared;
}

std::string entry_of(const VerbManual& verb, std::span<const OptionSection> shared,
                     const Markup& markup) {
  std::string text = markup.subheading("sonde " + verb.name) + markup.commands(verb.synopses) +
                     markup.paragraph(verb.description);
  std::vector<std::string> shared_titles;
  for (const OptionSection& section : verb.sections) {
    if (std::ranges::count(shared, section) != 0) {
      shared_titles.push_back(fmt::format("\"{}\"", section.title));
    } else {
      text += markup.definitions(section.title, definitions_of(section));
    }
  }
  if (!shared_titles.empty()) {
    text += markup.paragraph(fmt::format("It also takes the shared options under {}.",
                                         absl::StrJoin(shared_titles, ", ")));
  }
  return text + markup.paragraph("Examples:") + markup.commands(verb.examples);
}

std::string reference_in(const Markup& markup, const Manual& manual) {
  const std::vector<OptionSection> shared = shared_sections(manual);
  Definitions verbs;
  for (const VerbManual& verb : manual) verbs.push_back({verb.name, verb.purpose});
  std::string text =
      markup.paragraph(
          "Every command that reads a file takes sonde's profiles and all that `import`\n"
          "takes, plain or compressed with gzip or zstd, and tells them apart by their\n"
          "content. `-` is stdin or stdout.") +
      markup.heading("Commands") + markup.definitions("Command", verbs);
  for (const VerbManual& verb : manual) text += entry_of(verb, shared, markup);
  text += markup.heading("Shared options");
  for (const OptionSection& section : shared) {
    text +=
        markup.subheading(section.title) + markup.definitions("Option", definitions_of(section));
  }
  return text + markup.heading("Exit status") +
         markup.paragraph(
             "`record`, `heap` and `cc` pass on the status of the program that they ran, which\n"
             "is 128 and the signal's number if one ended it. Otherwise:") +
         markup.definitions("Status", exit_statuses()) + markup.heading("Environment") +
         markup.definitions("Variable", environment_variables());
}

}  // namespace

std::string man_page(const Manual& manual) {
  const Roff roff;
  return ".TH SONDE 1 \"\" \"sonde " SONDE_VERSION "\" \"User Commands\"\n.nh\n.ad l\n" +
         roff.heading("Name") + "sonde \\- show where a program's time and memory go\n" +
         roff.heading("Synopsis") + roff.commands({"sonde COMMAND [OPTIONS]", "sonde --version"}) +
         roff.heading("Description") +
         roff.paragraph(
             "sonde runs a program, says where it computed, where it waited and what it\n"
             "allocated, and saves a profile. It needs no root and no recompiling.") +
         reference_in(roff, manual) + roff.heading("See also") +
         roff.paragraph(
             "The guides in share/doc/sonde, under the prefix where sonde is installed.\n"
             "`perf`(1), `trace-cmd`(1), `valgrind`(1).");
}

std::string markdown_reference(const Manual& manual) {
  return "# Commands\n\n<!-- `./dev docs` writes this page from the options that each verb "
         "declares. -->\n" +
         reference_in(Markdown(), manual);
}

}  // namespace sonde
