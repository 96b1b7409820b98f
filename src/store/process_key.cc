#include "store/process_key.h"

#include "store/json_columns.h"

namespace sonde {
namespace {

void write_span(const Range<int64_t>& span_ns, JsonWriter& json) {
  json.field("startNs", span_ns.begin);
  json.field("endNs", span_ns.end);
}

Range<int64_t> read_span(JsonValue entry) {
  const Range<int64_t> span_ns{entry["startNs"].integer(), entry["endNs"].integer()};
  if (span_ns.begin < 0 || span_ns.end < span_ns.begin || span_ns.end > kLatestNs) {
    fail("it has a run from {} to {} ns", span_ns.begin, span_ns.end);
  }
  return span_ns;
}

template <class Program>
void write_program(const Program& program, JsonWriter& json) {
  json.field("program", program.program);
  json.key("arguments").values(program.arguments, std::identity());
}

template <class Program>
void read_program(JsonValue entry, Program& program) {
  program.program = entry["program"].text();
  program.arguments.clear();
  for (const JsonValue& argument : entry["arguments"].items()) {
    program.arguments.emplace_back(argument.text());
  }
}

}  // namespace

void write_lineage(const Process& process, JsonWriter& json) {
  json.field("parent", process.parent);
  if (process.replaced_parent) json.field("replacedParent", true);
  if (process.origin) json.field("origin", process.origin);
  write_program(process, json);
  if (process.former_programs.empty()) return;
  json.key("formerPrograms").objects(process.former_programs, [&](const FormerProgram& former) {
    json.field("endedAfterNs", former.ended_after_ns);
    write_program(former, json);
  });
}

void read_lineage(JsonValue entry, ProcessId id, Profile& profile) {
  Process& process = profile.processes[id];
  if (const std::optional<int64_t> parent = entry["parent"].optional_integer()) {
    process.parent = ProcessId(checked_index(*parent, id.index(), "earlier process"));
    process.replaced_parent = entry["replacedParent"].is_true();
  }
  read_program(entry, process);
  process.former_programs.clear();
  for (const JsonValue& former : entry["formerPrograms"].items()) {
    const int64_t after_ns = std::clamp<int64_t>(former["endedAfterNs"].integer(), 0, kLatestNs);
    read_program(former, process.former_programs.emplace_back(FormerProgram{after_ns}));
  }
  process.origin =
      optional_id(entry["origin"].optional_integer().value_or(-1), profile.origins, "origin");
}

void write_process_key(const Profile& profile, JsonWriter& json) {
  json.field("host", profile.recording.host);
  json.key("runs").objects(profile.recording.runs, [&](const Run& run) {
    write_span(run.span_ns, json);
    json.field("cpuNs", run.cpu_ns);
  });
  json.key("origins").objects(profile.origins, [&](const Origin& origin) {
    json.field("file", origin.file);
    json.field("name", origin.name);
    json.field("host", origin.host);
    json.field("startUnixMs", origin.start_unix_ms);
    write_span(origin.span_ns, json);
  });
  json.key("processes").objects(profile.processes, [&](const Process& process) {
    write_lineage(process, json);
  });
}

void read_process_key(JsonValue key, Profile& profile) {
  if (!key["processes"]) return;  // all of this is optional
  profile.recording.host = key["host"].text();
  for (const JsonValue& run : key["runs"].items()) {
    profile.recording.runs.push_back(
        {read_span(run), std::clamp<int64_t>(run["cpuNs"].integer(), 0, kLatestNs)});
  }
  for (const JsonValue& origin : key["origins"].items()) {
    profile.origins.add({std::string(origin["file"].text()), std::string(origin["name"].text()),
                         std::string(origin["host"].text()), origin["startUnixMs"].integer(),
                         read_span(origin)});
  }
  const std::vector<JsonValue> entries =
      items_for_each_row(key, "processes", profile.processes.size());
  for (const ProcessId id : profile.processes.ids()) read_lineage(entries[id.index()], id, profile);
}

}  // namespace sonde
