#include "passes/argument_removal.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/hash_map.h"
#include "base/text.h"
#include "event/event.h"
#include "ingest/argument_filter.h"

namespace sonde {
namespace {

using ShortenCommand = std::string (*)(std::string_view command);
using NewNames = HashMap<std::string, std::string>;  // old to new

std::string program_alone(std::string_view command) { return std::string(take_word(command)); }

std::string harmless_start(std::string_view command) {
  return absl::StrJoin(filter_joined_command(command, {}), " ");
}

// With the blank before them. Empty if there are none.
std::string arguments_in(const std::string& name) {
  return name.substr(std::min(name.find(' '), name.size()));
}

// A thread's name may have blanks of its own. It has arguments only if it took them from a process.
NewNames shorten_task_names(Profile& profile, ShortenCommand shorten) {
  HashSet<std::string> programs;
  HashSet<std::string> known_arguments;
  for (const Process& process : profile.processes) {
    programs.insert(process.program);
    known_arguments.insert(arguments_in(process.name));
    for (const FormerProgram& former : process.former_programs) programs.insert(former.program);
  }
  NewNames new_names;
  const auto rename = [&](std::string& name) {
    if (!contains(name, " ") || programs.contains(name) || name.starts_with("[pid ")) return;
    std::string shorter = shorten(name);
    if (shorter != name) new_names[std::exchange(name, shorter)] = shorter;
  };
  for (Process& process : profile.processes) rename(process.name);
  for (Thread& thread : profile.threads) {
    if (!thread.is_cpu_track && (thread.is_main || thread.name.size() > kLongestTaskNameBytes ||
                                 known_arguments.contains(arguments_in(thread.name)))) {
      rename(thread.name);
    }
  }
  return new_names;
}

// The tracks of CPUs name threads in markers and frames, as "NAME" or "NAME (tid 7)".
void rename_in_strings(Profile& profile, const NewNames& new_names) {
  StringTable renamed;
  size_t row = 0;
  for (std::string text : profile.strings) {
    for (const size_t end : {text.size(), std::min(text.rfind(" ("), text.size())}) {
      const auto found = new_names.find(text.substr(0, end));
      if (found == new_names.end()) continue;
      text.replace(0, end, found->second);
      break;
    }
    // Strings that became equal must each keep their row.
    while (renamed.intern(text).index() != row) text += fmt::format(" #{}", row);
    ++row;
  }
  profile.strings = std::move(renamed);
}

void rename_in_notes(Profile& profile, const NewNames& new_names) {
  for (const Note& note : profile.diagnostics.take_notes()) {
    profile.diagnostics.note(absl::StrReplaceAll(note.text, new_names), note.blind_spot,
                             absl::StrReplaceAll(note.program, new_names));
  }
}

void shorten_names(Profile& profile, ShortenCommand shorten) {
  const NewNames new_names = shorten_task_names(profile, shorten);
  if (new_names.empty()) return;
  rename_in_strings(profile, new_names);
  rename_in_notes(profile, new_names);
}

// Only another tool makes a title of a whole command, and a merge does not say which tool it was.
void remove_arguments_from_titles(Profile& profile) {
  Recording& recording = profile.recording;
  if (!recording.sampler.empty() || (profile.heap && profile.heap->is_from_agent)) return;
  if (profile.origins.empty() ||
      std::ranges::count(profile.origins, recording.name, &Origin::name) != 0) {
    recording.name = program_alone(recording.name);
  }
  for (Origin& origin : profile.origins) origin.name = program_alone(origin.name);
}

// Earlier releases took a process's whole title for its program.
template <class Program>
void remove_arguments_of(Program& program) {
  program.arguments.clear();
  if (program.program.size() > kLongestTaskNameBytes) {
    program.program = program_alone(program.program);
  }
}

}  // namespace

void remove_all_arguments(Profile& profile) {
  profile.recording.command.clear();
  for (Process& process : profile.processes) {
    remove_arguments_of(process);
    for (FormerProgram& former : process.former_programs) remove_arguments_of(former);
  }
  for (Thread& thread : profile.threads) {
    thread.targets.clear();
    for (StateSpan& span : thread.spans) span.target = 0;
  }
  remove_arguments_from_titles(profile);
  shorten_names(profile, program_alone);
}

void filter_arguments_in_names(Profile& profile) {
  profile.recording.name = harmless_start(profile.recording.name);
  shorten_names(profile, harmless_start);
}

void drop_unconfirmed_name(Profile& profile) {
  const std::string& name = profile.recording.name;
  // The kernel keeps the start of a long name, and Android the end.
  const auto is_same = [&](const std::string& known) {
    return known == name || (known.size() == kLongestTaskNameBytes &&
                             (name.starts_with(known) || name.ends_with(known)));
  };
  if (std::ranges::none_of(profile.processes, is_same, &Process::name) &&
      std::ranges::none_of(profile.processes, is_same, &Process::program) &&
      std::ranges::none_of(profile.modules, is_same, &Module::name)) {
    profile.recording.name.clear();
  }
}

}  // namespace sonde
