#include "store/archive_reader.h"

#include "base/text.h"

namespace sonde::schema {
namespace {

// The earliest files have their notes only as sentences, in these words.
Note classify_old_note(std::string text) {
  using enum BlindSpot;
  constexpr auto kPhrases = std::to_array<std::pair<std::string_view, BlindSpot>>({
      {"Not counted: ", kProgram},
      {"Not sampled: ", kProgram},
      {" is a Go program", kProgram},
      {" has its own allocator built in", kProgram},
      {"Counting stopped in ", kPart},
      {"DHAT's file ", kPart},
      {"Some client requests are not counted", kPart},
      {"the kernel hides a set-user-ID", kPart},
      {"Accesses were not counted", kAccesses},
      {"This recording was not finished", kUnfinished},
      {"The time was up", kTimeLimit},
      {"Left running, and no longer recorded", kLeftRunning},
  });
  for (const auto& [phrase, spot] : kPhrases) {
    if (!contains(text, phrase)) continue;
    if (spot != kProgram) return {text, spot};
    const std::string rest = text.substr(text.starts_with(phrase) ? phrase.size() : 0);
    return {text, spot,
            rest.substr(0, std::min({rest.find(" is "), rest.find(" has "), rest.find(". It ")}))};
  }
  return {std::move(text)};
}

}  // namespace

void ArchiveReader::span_columns(std::vector<StateSpan>& spans) {
  std::vector<StateSpan> shapes;
  list("shapes", shapes);
  ColumnReader<SpanRow> reader(object_, profile_);
  if (spans.empty()) spans.reserve(*reader.rows_left());
  while (reader.rows_left() > 0) {
    const SpanRow row = reader.next();
    StateSpan& span = spans.emplace_back(shapes[checked_index(row.shape, shapes.size(), "shape")]);
    span.start_ns = row.start_ns;
    span.folded_count = row.folded_count;
  }
}

void ArchiveReader::notes(Diagnostics& diagnostics) {
  std::vector<std::string> texts;
  std::vector<BlindSpotRow> spots;
  (*this)("notes", texts);
  list("blindSpots", spots);
  const bool is_old = !object_["blindSpots"];
  std::vector<Note> all;
  for (std::string& text : texts) {
    all.push_back(is_old ? classify_old_note(std::move(text)) : Note{std::move(text)});
  }
  for (const auto& [index, kind, program] : spots) {
    Note& note = all[checked_index(static_cast<int64_t>(index), all.size(), "note")];
    std::tie(note.blind_spot, note.program) = std::tie(kind, program);
  }
  diagnostics.take_notes();
  for (Note& note : all) diagnostics.note(std::move(note.text), note.blind_spot, note.program);
}

void add_string_row(std::string text, StringTable& strings) {
  // The row's number spares many equal ones from trying each other's endings.
  const size_t row = strings.size();
  for (std::string ending = "\xef\xbf\xbd"; strings.intern(text).index() != row;) {
    text += std::exchange(ending, fmt::format("#{}", row));
  }
}

void check_consistency(const Profile& profile) {
  const auto check_span = [](Range<int64_t> span_ns) {
    if (span_ns.end < span_ns.begin) {
      fail("it has a run from {} to {} ns", span_ns.begin, span_ns.end);
    }
  };
  const auto check_order = [](const auto& rows, auto time_ns) {
    if (!std::ranges::is_sorted(rows, {}, time_ns)) fail("its times go backwards, or too far");
  };
  for (const Run& run : profile.recording.runs) check_span(run.span_ns);
  for (const Origin& origin : profile.origins) check_span(origin.span_ns);
  for (const ProcessId id : profile.processes.ids()) {
    const Process& process = profile.processes[id];
    if (process.parent) checked_index(process.parent.index(), id.index(), "earlier process");
    if (process.replaced_parent && !process.parent) {
      fail("a process replaced a parent that it lacks");
    }
    check_order(process.memory, &MemoryPoint::time_ns);
  }
  for (const Thread& thread : profile.threads) {
    if (!thread.process) fail("thread {} has no process", thread.tid);
    check_order(thread.spans, &StateSpan::start_ns);
    check_order(thread.holders, &HolderSighting::time_ns);
    check_order(thread.growth, &MemoryGrowth::time_ns);
    checked_index(std::ssize(thread.targets), Thread::kMostTargets + 1, "target");
    for (const StateSpan& span : thread.spans) {
      checked_index(span.target, thread.targets.size() + 1, "target");
    }
  }
}

}  // namespace sonde::schema
