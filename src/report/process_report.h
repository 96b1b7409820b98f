#pragma once

#include "analysis/critical_path.h"
#include "base/json_writer.h"
#include "report/text_page.h"

namespace sonde {

// What has been worked out about a build or a script, for the summary and for `report`.
struct ProcessReport {
  ProcessReport(const Profile& recorded, const Selection& selection, const Filter& filter = {});

  // Whether child processes did much of the work, or of the waiting.
  bool delegates() const;

  const Profile& profile;
  Weight weight;
  bool shows_weight;  // unless that is just the CPU time
  ProcessTree tree;
  std::vector<ProgramTotal> programs;
  Range<int64_t> span_ns;
  std::optional<Parallelism> parallelism;
  std::vector<PathStep> path;
  int64_t queued_ns = 0;  // in which its threads waited for a CPU
};

// Each table has at most about `most_rows` rows.
void add_process_text(const ProcessReport& report, size_t most_rows, TextPage& page);
void add_program_totals(const ProcessReport& report, size_t most_rows, TextPage& page);
// The fields of an object.
void write_process_json(const ProcessReport& report, JsonWriter& json);

}  // namespace sonde
