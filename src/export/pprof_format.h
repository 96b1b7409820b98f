#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// What the writer and the reader of pprof's format agree on.

namespace sonde::pprof {

// The field numbers of each message.
enum ProfileField : uint32_t {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kStringTable,
  kTimeNanos = 9,
  kDurationNanos,
  kPeriodType,
  kPeriod,
  kComment,
  kDefaultSampleType,
  kDocumentationUrl
};
enum ValueTypeField : uint32_t { kType = 1, kUnit };
enum SampleField : uint32_t { kSampleLocations = 1, kSampleValues, kSampleLabel };
enum LabelField : uint32_t { kLabelKey = 1, kLabelText, kLabelNumber };
enum MappingField : uint32_t {
  kMappingId = 1,
  kMemoryStart,
  kMemoryLimit,
  kFileOffset,
  kMappingFile,
  kBuildId,
  kHasFunctions,
  kHasFileNames,
  kHasLineNumbers,
  kHasInlineFrames
};
enum LocationField : uint32_t { kLocationId = 1, kLocationMapping, kAddress, kLocationLine };
enum LineField : uint32_t { kLineFunction = 1, kLineNumber };
enum FunctionField : uint32_t { kFunctionId = 1, kFunctionName, kSystemName, kFunctionFile };

// The unit of counts that have fractions, since values are integers.
inline constexpr std::string_view kMillionthsUnit = "millionths";
// Starts the type of a sampled event.
inline constexpr std::string_view kEventPrefix = "event_";

}  // namespace sonde::pprof
