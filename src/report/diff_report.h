#pragma once

#include "analysis/limits.h"
#include "base/writer.h"
#include "report/text_page.h"

namespace sonde {

// What `sonde diff` has worked out, for any of its forms.
struct DiffReport {
  const Sides& sides;
  std::optional<Diff> diff;  // none if there is only one profile, to hold against hard limits
  std::vector<Verdict> verdicts;
  size_t most_rows = SIZE_MAX;
  // If the limits need both heap and CPU recordings, the pair that `diff` omits.
  const Sides* other_sides = nullptr;

  // The worst of the verdicts.
  Verdict::Result result() const;
  // Sentences on why the sides may not compare, and on what else moved.
  std::vector<std::string> warnings() const;
};

void add_diff_text(const DiffReport& report, TextPage& page);
// The same without the functions.
void add_diff_overview(const DiffReport& report, TextPage& page);
std::string diff_as_markdown(const DiffReport& report);
void write_diff_json(const DiffReport& report, Writer& out);

}  // namespace sonde
