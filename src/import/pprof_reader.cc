#include "import/pprof_reader.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "import/code_builder.h"
#include "import/pprof_columns.h"
#include "import/pprof_labels.h"
#include "import/raw_addresses.h"
#include "symbols/demangle.h"

namespace sonde {
namespace {

constexpr size_t kMostPprofTypes = 256;
constexpr size_t kMostPprofComments = 20;
// A location takes a byte in a stack, and may stand for many inlined calls.
constexpr size_t kMostFramesForEachByte = 16;

class PprofReader {
 public:
  PprofReader(std::string_view bytes, const FileFinder& finder)
      : file_(bytes),
        raw_(profile_, finder),
        frames_left_(kMostFramesForEachByte * (bytes.size() + kMiB)) {}

  Profile read() {
    if (file_.types.size() > kMostPprofTypes) {
      fail("it has more types of sample than the limit of {}", kMostPprofTypes);
    }
    describe_recording();
    PprofLabels labels(profile_, profile_.recording.name.empty() ? "all" : profile_.recording.name);
    const PprofColumns columns(survey_samples(labels), profile_);
    pprof::Sample sample;
    for (size_t index = 0; index < file_.sample_count(); ++index) {
      file_.read_sample(index, sample);
      const StackId stack = stack_of(sample.location_ids);
      columns.add_row(profile_.threads[labels.thread_of(sample.labels)], stack, sample.values);
    }
    labels.finish();
    return std::move(profile_);
  }

 private:
  void describe_recording() {
    Recording& recording = profile_.recording;
    recording.start_unix_ms = std::max<int64_t>(file_.time_ns / kNsPerMs, 0);
    recording.duration_ns = file_.duration_ns;
    for (const auto& [id, mapping] : file_.mappings) {
      const bool is_hex =
          mapping.build_id.size() % 2 == 0 && is_all_of(mapping.build_id, "0123456789abcdef");
      raw_.add_mapping({.range = {{mapping.start}, {mapping.limit}},
                        .file_offset = {mapping.file_offset},
                        .path = repair_utf8(mapping.path),
                        .build_id = is_hex ? mapping.build_id : ""});
      if (id == file_.first_mapping_id && !mapping.path.starts_with('[')) {
        recording.name = repair_utf8(base_name(mapping.path));
      }
    }
    for (size_t at = 0; at < std::min(file_.comments.size(), kMostPprofComments); ++at) {
      profile_.diagnostics.note("The file says: " + printable(file_.comments[at].substr(0, 1000)));
    }
  }

  // The difference of two profiles has negative values, which no view of one profile can show.
  PprofColumns::Description survey_samples(PprofLabels& labels) {
    PprofColumns::Description description{file_.types, file_.default_type, file_.period_type,
                                          file_.period};
    for (pprof::ValueType& type : description.types) {
      if (type.name.empty()) type.name = "value";
    }
    pprof::Sample sample;
    for (size_t index = 0; index < file_.sample_count(); ++index) {
      file_.read_sample(index, sample);
      labels.survey(sample.labels);
      for (size_t column = 0; column < sample.values.size(); ++column) {
        std::string_view& name = description.types[column].name;
        if (sample.values[column] >= 0 || name.empty()) continue;
        profile_.diagnostics.note(fmt::format("{} is left out: it has negative values.",
                                              printable(std::exchange(name, {}))));
        if (std::ranges::count(description.types, "", &pprof::ValueType::name) ==
            std::ssize(description.types)) {
          fail("it is the difference of two profiles; give both to `sonde diff`");
        }
      }
    }
    return description;
  }

  // Samples in a row often share their outer frames.
  StackId stack_of(std::span<const uint64_t> innermost_first) {
    size_t depth = 0;
    while (depth < std::min(path_.size(), innermost_first.size()) &&
           path_[depth].first == innermost_first[innermost_first.size() - 1 - depth]) {
      ++depth;
    }
    path_.resize(depth);
    StackId stack = path_.empty() ? StackId() : path_.back().second;
    for (size_t at = innermost_first.size() - depth; at-- > 0;) {
      std::vector<FrameId>& frames = frames_[innermost_first[at]];
      if (frames.empty()) frames = frames_of_location(innermost_first[at]);
      if (frames.size() > std::exchange(frames_left_, frames_left_ - frames.size())) {
        fail("its inlined calls expand past the limit of {} frames for each byte",
             kMostFramesForEachByte);
      }
      stack = code_.calls(stack, frames);
      path_.emplace_back(innermost_first[at], stack);
    }
    return stack;
  }

  std::vector<FrameId> frames_of_location(uint64_t id) {
    const auto found = file_.locations.find(id);
    if (found == file_.locations.end()) {
      fail("it refers to location {}, which is missing; it may be cut short", id);
    }
    const pprof::Location& location = found->second;
    if (location.lines.empty()) return {raw_.frame_at({location.address})};
    const auto mapping = file_.mappings.find(location.mapping_id);
    const ModuleId module = mapping == file_.mappings.end()
                                ? ModuleId()
                                : code_.module(mapping->second.path, mapping->second.build_id);
    std::vector<FrameId> frames;
    for (size_t at = location.lines.size(); at-- > 0;) {
      const pprof::Line& line = location.lines[at];
      const auto function = file_.functions.find(line.function_id);
      if (function == file_.functions.end()) {
        fail("it refers to function {}, which is missing; it may be cut short", line.function_id);
      }
      const auto [name, file] = function->second;
      if (!module && location.address == 0 && name.starts_with('[') && name.ends_with(']')) {
        frames.push_back(code_.label(name));
        continue;
      }
      frames.push_back(code_.frame(
          {.function = name.starts_with("_Z") || name.starts_with("_R") ? names_[name] : name,
           .file = file,
           .line = static_cast<uint32_t>(std::clamp<int64_t>(line.number, 0, INT32_MAX)),
           .module = module ? module : code_.module_of_source(file),
           .address = location.address -
                      (module ? mapping->second.start - mapping->second.file_offset : 0),
           .inline_depth = static_cast<uint8_t>(std::min<size_t>(frames.size(), UINT8_MAX))}));
    }
    return frames;
  }

  const pprof::File file_;
  Profile profile_ = make_imported_profile();
  CodeBuilder code_{profile_};
  RawAddresses raw_;
  DemangledNames names_;
  HashMap<uint64_t, std::vector<FrameId>> frames_;  // by location, outermost first
  std::vector<std::pair<uint64_t, StackId>> path_;  // the locations of the last sample
  size_t frames_left_;
};

}  // namespace

bool looks_like_pprof(InputFile& input) {
  const std::string_view start = input.peek(64 * kKiB);
  return is_binary(start) && pprof::is_start_of_file(start);
}

Profile read_pprof(InputFile& input, const FileFinder& finder) {
  const std::string bytes = input.read_rest();
  return PprofReader(bytes, finder).read();
}

}  // namespace sonde
