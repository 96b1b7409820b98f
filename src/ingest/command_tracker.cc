#include "ingest/command_tracker.h"

#include "base/text.h"

namespace sonde {
namespace {

// An interpreter, its option, and a script.
constexpr size_t kMostWordsToProgram = 3;

std::span<const std::string> words_to_program(std::span<const std::string> words) {
  return words.first(std::min(words.size(), kMostWordsToProgram));
}

// The kernel cuts a name short. Of a script, the second argument has the whole name.
std::string program_name(std::string_view task_name, std::span<const std::string> words) {
  for (const std::string& word : words_to_program(words)) {
    if (base_name(word).substr(0, kLongestTaskNameBytes) == task_name) {
      return repair_utf8(base_name(word));
    }
  }
  return repair_utf8(task_name);
}

// A linker's can be megabytes long.
std::vector<std::string> bounded_arguments(std::span<const std::string> arguments) {
  constexpr size_t kMostBytes = 16 * kKiB;
  std::vector<std::string> kept;
  size_t room_bytes = kMostBytes;
  for (const std::string& argument : arguments) {
    if (argument.size() >= room_bytes) {
      kept.push_back(argument.substr(0, room_bytes) + "...");
      break;
    }
    kept.push_back(argument);
    room_bytes -= argument.size() + 1;
  }
  return kept;
}

std::vector<std::string> as_valid_utf8(std::vector<std::string> words) {
  for (std::string& word : words) word = repair_utf8(word);
  return words;
}

}  // namespace

// A process that is gone most likely ran where its parent does.
ExistingNames CommandTracker::names_seen_by(ProcessId id) {
  constexpr int kMostGenerations = 4;
  for (int tried = 0; id && tried < kMostGenerations; ++tried, id = profile_.processes[id].parent) {
    const int32_t pid = profile_.processes[id].pid;
    if (files_.add_directory_of(pid)) return files_.names_seen_by(pid);
  }
  return files_.names_seen_by();
}

void CommandTracker::on_program(ProcessId id, const NameEvent& name) {
  Process& process = profile_.processes[id];
  with_omissions_.erase(id);
  std::vector<std::string> words = bounded_arguments(name.arguments);
  std::vector<std::string> harmless;
  if (!words.empty()) {  // else the pid may be of another machine
    harmless = filter_process_command(
        kept_ == KeptArguments::kHarmless ? std::span(words) : words_to_program(words), name.name,
        names_seen_by(id));
  }
  process.program = program_name(name.name, harmless);
  if (kept_ == KeptArguments::kAll) {
    process.arguments = as_valid_utf8(std::move(words));
  } else if (kept_ == KeptArguments::kHarmless) {
    if (harmless != words) with_omissions_[id] = {std::string(name.name), std::move(words)};
    process.arguments = as_valid_utf8(std::move(harmless));
  }
}

void CommandTracker::on_exit(ProcessId id) {
  const auto entry = with_omissions_.extract(id);
  if (!entry) return;
  const WholeCommand& command = entry.mapped();
  const std::vector<std::string> now =
      filter_process_command(command.words, command.task_name, names_seen_by(id));
  std::vector<std::string>& saved = profile_.processes[id].arguments;
  if (now.size() != saved.size()) return;  // a title, whose words are not in step
  for (size_t i = 0; i < now.size(); ++i) {
    if (saved[i].ends_with(kOmitted)) saved[i] = repair_utf8(now[i]);
  }
}

std::vector<std::string> launched_command_to_save(std::span<const std::string> words,
                                                  KeptArguments kept) {
  if (kept == KeptArguments::kNone) return {};
  if (kept == KeptArguments::kAll) return {words.begin(), words.end()};
  return filter_command(words, FileLookup().names_seen_by());
}

}  // namespace sonde
