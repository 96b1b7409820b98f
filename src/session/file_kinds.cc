#include "session/file_kinds.h"

#include "base/text.h"
#include "import/folded_reader.h"
#include "import/gperftools_reader.h"
#include "import/heaptrack_reader.h"
#include "import/json_slabs.h"
#include "import/massif_reader.h"
#include "import/other_formats.h"
#include "import/perf_script_text.h"
#include "import/pprof_reader.h"
#include "import/text_forms.h"
#include "source/ftrace/trace_source.h"
#include "source/perf/data_source.h"
#include "store/partial_file.h"

namespace sonde {
namespace {

// A folded stack can start with a bracket too, as in "{closure};run 5".
bool starts_json(std::string_view start) {
  std::string_view text = trim(start);
  if (text.starts_with('[')) text = trim(text.substr(1));
  return text.starts_with('{') && trim(text.substr(1)).starts_with('"');
}

std::optional<FileKind> identify_binary(InputFile& file) {
  if (looks_like_perf_data(file)) return FileKind::kPerfData;
  if (looks_like_trace_dat(file)) return FileKind::kTraceDat;
  if (looks_like_pprof(file)) return FileKind::kPprof;
  if (file.peek(4) == "\177ELF") {
    fail("{0} is not a profile but a program; to profile it, run `sonde record {0}`", file.name());
  }
  if (!starts_json_slabs(file.peek(8))) return std::nullopt;
  naming_file_on_failure(file.name(), [&] { file.put_back(json_from_slabs(file.read_rest())); });
  return FileKind::kJson;
}

}  // namespace

// Folded stacks come last, since a line of almost any text may end in a number.
FileKind identify_file(InputFile& file, Diagnostics& diagnostics) {
  if (const std::optional<FileKind> kind = identify_binary(file)) return *kind;
  undo_text_forms(file, diagnostics);
  if (file.peek(256).starts_with(kPartialFileStart)) return FileKind::kPartial;
  if (starts_json(file.peek(256))) return FileKind::kJson;
  if (const std::string_view text = trim(file.peek(4 * kKiB));
      contains(text, "\r") && !contains(text, "\n") && !is_binary(text)) {
    fail("cannot read {}: line 1 has a carriage return inside it; lines must end in LF or CRLF",
         file.name());
  }
  if (looks_like_gperftools(file)) return FileKind::kGperftools;
  if (looks_like_heaptrack(file)) return FileKind::kHeaptrack;
  if (looks_like_massif(file)) return FileKind::kMassif;
  if (const std::string_view other = describe_other_format(file.peek(64 * kKiB)); !other.empty()) {
    fail("cannot read {}: it is {}", file.name(), other);
  }
  if (looks_like_trace_text(file) && !has_ids_of_perf_script(file)) return FileKind::kTraceText;
  if (looks_like_perf_script(file)) return FileKind::kPerfScript;
  if (looks_like_folded(file)) return FileKind::kFolded;
  const std::string_view start = trim(file.peek(256));
  if (start.starts_with('{')) return FileKind::kJson;  // its reader says what is wrong
  if (start.empty()) fail("{} is not a profile: it is empty", file.name());
  if (start.starts_with("# ====")) {
    fail("{} has the header of `perf script`, but no samples", file.name());
  }
  fail(
      "{} is not a profile: sonde reads its own profiles, perf.data, perf script, pprof, folded "
      "stacks, traces, and the files of samply, speedscope, V8, DHAT, heaptrack and massif",
      file.name());
}

}  // namespace sonde
