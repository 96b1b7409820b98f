#include "report/html/html_source.h"

#include "analysis/annotation.h"
#include "analysis/function_names.h"
#include "base/clock.h"
#include "base/text.h"

namespace sonde {

void write_html_source(const HtmlReport& report, const PageNumbers& numbers, JsonWriter& json) {
  constexpr size_t kLongestLineBytes = 240;  // a minified script is one line
  struct File {
    ModuleId module;
    std::map<uint32_t, Annotation::Line> lines;
  };
  const Profile& profile = report.profile;
  std::vector<File> files(numbers.files().size());
  for (const PageNumbers::Place& place : numbers.places()) {
    if (!place.frame || place.frame->line == 0) continue;
    files[place.file_number].module = place.frame->module;
    files[place.file_number].lines.try_emplace(place.frame->line);
  }
  const Recording& recording = profile.recording;
  const auto write_file = [&](File& file, const std::string& path) {
    const std::optional<SourceFile> source =
        file.lines.empty()
            ? std::nullopt
            : report.read_source(file.module ? profile.modules[file.module] : Module(), path);
    if (!source) return json.value(nullptr);
    add_source_text(file.lines, source->text);
    json.object([&] {
      json.field("is_newer", recording.start_unix_ms != 0 &&
                                 source->modified_unix_ns / kNsPerMs > recording.start_unix_ms);
      json.key("lines").object([&] {
        for (const auto& [number, line] : file.lines) {
          if (!line.text) continue;
          json.field(std::to_string(number), cut_to_fit(*line.text, kLongestLineBytes));
        }
      });
    });
  };
  json.array([&] {
    for (size_t number = 0; number < files.size(); ++number) {
      write_file(files[number], std::string(profile.strings[numbers.files()[number]]));
    }
  });
}

}  // namespace sonde
