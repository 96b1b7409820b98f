#pragma once

#include <functional>
#include <string>

#include "analysis/call_tree.h"
#include "base/json_writer.h"

namespace sonde {

struct SourceFile {
  std::string text;
  int64_t modified_unix_ns = 0;  // 0 unless it is a file of this machine
};
using SourceReader = std::function<std::optional<SourceFile>(const Module&, const std::string&)>;

// What the page is to show.
struct HtmlReport {
  const Profile& profile;
  // The page has every weight. It opens on this one, or else on the one that the summary is about.
  std::string first_weight;
  Filter filter;
  Inlined inlined = Inlined::kAsFrames;
  SourceReader read_source;  // by its path; without this, the page holds no source code
};

// One file that needs no other, and no network.
void write_html(const HtmlReport& report, Writer& out);

// The fields of that JSON which describe a weight, but for its caveats.
void write_page_weight(const Profile& profile, const Weight& weight, JsonWriter& json);

// The JSON that the page reads. src/page/data.js describes it.
void write_html_data(const HtmlReport& report, Writer& out);

}  // namespace sonde
