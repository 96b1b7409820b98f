#pragma once

#include "base/diagnostics.h"
#include "base/error.h"
#include "base/input_file.h"

namespace sonde {

enum class FileKind : uint8_t {
  // These hold events, which go through the trackers.
  kPartial,
  kPerfData,
  kPerfScript,
  kTraceDat,
  kTraceText,
  // These are finished profiles.
  kJson,
  kFolded,
  kPprof,
  kGperftools,
  kHeaptrack,
  kMassif,
};

// Tells a file by its content, and leaves it as its reader needs it: see import/text_forms.h.
// Throws if sonde cannot read that kind.
FileKind identify_file(InputFile& file, Diagnostics& diagnostics);

// Puts "cannot read NAME" before the message of a failure.
template <class Read>
auto naming_file_on_failure(const std::string& name, Read read) {
  try {
    return read();
  } catch (const Error& error) {
    if (std::string_view(error.what()).starts_with("cannot read ")) throw;  // InputFile names it
    fail("cannot read {}: {}", name, error.what());
  }
}

}  // namespace sonde
