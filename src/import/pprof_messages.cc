#include "import/pprof_messages.h"

#include <protozero/pbf_reader.hpp>

#include "base/error.h"
#include "export/pprof_format.h"

namespace sonde::pprof {
namespace {

// A field of any type. A message, a string and a packed list are all bytes.
struct Field {
  uint32_t number = 0;
  uint64_t integer = 0;
  std::string_view bytes;
  bool has_bytes = false;
};

template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
    if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      const uint32_t number = reader.tag();
      visit(Field{number, reader.get_uint64()});
    } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const uint32_t number = reader.tag();
      const protozero::data_view view = reader.get_view();
      visit(Field{number, 0, {view.data(), view.size()}, true});
    } else {
      reader.skip();
    }
  }
}

// Writers may pack a list, or repeat its field.
template <class Integer>
void append_integers(const Field& field, std::vector<Integer>& list) {
  if (!field.has_bytes) return list.push_back(static_cast<Integer>(field.integer));
  const char* end = field.bytes.data() + field.bytes.size();
  for (const char* at = field.bytes.data(); at != end;) {
    list.push_back(static_cast<Integer>(protozero::decode_varint(&at, end)));
  }
}

template <class Decode>
void naming_damage(Decode decode) {
  try {
    decode();
  } catch (const protozero::exception&) {
    fail("it starts as a pprof file, but is cut short or damaged");
  }
}

bool is_small_value_type(std::string_view message) {
  bool has_only_indexes = true;
  for_each_field(message, [&](const Field& field) { has_only_indexes &= !field.has_bytes; });
  return has_only_indexes && message.size() <= 16;
}

}  // namespace

bool is_start_of_file(std::string_view start) {
  size_t field_count = 0;
  bool fits = true;
  try {
    for_each_field(start, [&](const Field& field) {
      const bool is_message = field.number <= kStringTable || field.number == kPeriodType;
      fits &= field.number <= kDocumentationUrl &&
              (field.has_bytes == is_message || field.number == kComment) &&
              (field.number != kSampleType || is_small_value_type(field.bytes));
      ++field_count;
    });
  } catch (const protozero::end_of_buffer_exception&) {
    return fits && field_count >= 2;
  } catch (const protozero::exception&) {
    return fits && field_count >= 8;  // it is damaged further on
  }
  return fits && field_count >= 2;
}

File::File(std::string_view bytes) {
  naming_damage([&] {
    for_each_field(bytes, [&](const Field& field) {
      if (field.number == kStringTable) strings_.push_back(field.bytes);
      if (field.number == kSample) samples_.push_back(field.bytes);
    });
    if (strings_.empty()) fail("it starts as a pprof file, but is cut short before its strings");
    std::vector<uint64_t> comment_indexes;
    for_each_field(bytes, [&](const Field& field) {
      switch (field.number) {
        case kSampleType: return types.push_back(read_value_type(field.bytes));
        case kMapping: return add_mapping(field.bytes);
        case kLocation: return add_location(field.bytes);
        case kFunction: return add_function(field.bytes);
        case kComment: return append_integers(field, comment_indexes);
        case kTimeNanos: time_ns = static_cast<int64_t>(field.integer); return;
        case kDurationNanos: duration_ns = static_cast<int64_t>(field.integer); return;
        case kPeriodType: period_type = read_value_type(field.bytes); return;
        case kPeriod: period = static_cast<int64_t>(field.integer); return;
        case kDefaultSampleType: default_type = string_at(field.integer); return;
        default: return;
      }
    });
    for (const uint64_t index : comment_indexes) comments.push_back(string_at(index));
  });
}

std::string_view File::string_at(uint64_t index) const {
  if (index >= strings_.size()) {
    fail("it refers to string {}, of which there are {}; it may be cut short", index,
         strings_.size());
  }
  return strings_[index];
}

ValueType File::read_value_type(std::string_view message) const {
  ValueType type;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kType) type.name = string_at(field.integer);
    if (field.number == kUnit) type.unit = string_at(field.integer);
  });
  return type;
}

void File::add_mapping(std::string_view message) {
  uint64_t id = 0;
  Mapping mapping;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kMappingId) id = field.integer;
    if (field.number == kMemoryStart) mapping.start = field.integer;
    if (field.number == kMemoryLimit) mapping.limit = field.integer;
    if (field.number == kFileOffset) mapping.file_offset = field.integer;
    if (field.number == kMappingFile) mapping.path = string_at(field.integer);
    if (field.number == kBuildId) mapping.build_id = string_at(field.integer);
  });
  if (mappings.empty()) first_mapping_id = id;
  mappings[id] = mapping;
}

void File::add_location(std::string_view message) {
  uint64_t id = 0;
  Location location;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kLocationId) id = field.integer;
    if (field.number == kLocationMapping) location.mapping_id = field.integer;
    if (field.number == kAddress) location.address = field.integer;
    if (field.number != kLocationLine) return;
    Line& line = location.lines.emplace_back();
    for_each_field(field.bytes, [&](const Field& part) {
      if (part.number == kLineFunction) line.function_id = part.integer;
      if (part.number == kLineNumber) line.number = static_cast<int64_t>(part.integer);
    });
  });
  locations[id] = std::move(location);
}

void File::add_function(std::string_view message) {
  uint64_t id = 0;
  Function function;
  std::string_view system_name;
  for_each_field(message, [&](const Field& field) {
    if (field.number == kFunctionId) id = field.integer;
    if (field.number == kFunctionName) function.name = string_at(field.integer);
    if (field.number == kSystemName) system_name = string_at(field.integer);
    if (field.number == kFunctionFile) function.file = string_at(field.integer);
  });
  if (function.name.empty()) function.name = system_name;
  functions[id] = function;
}

void File::read_sample(size_t index, Sample& sample) const {
  sample.location_ids.clear();
  sample.values.clear();
  sample.labels.clear();
  naming_damage([&] {
    for_each_field(samples_[index], [&](const Field& field) {
      if (field.number == kSampleLocations) append_integers(field, sample.location_ids);
      if (field.number == kSampleValues) append_integers(field, sample.values);
      if (field.number != kSampleLabel) return;
      Label& label = sample.labels.emplace_back();
      for_each_field(field.bytes, [&](const Field& part) {
        if (part.number == kLabelKey) label.key = string_at(part.integer);
        if (part.number == kLabelText) label.text = string_at(part.integer);
        if (part.number == kLabelNumber) label.number = static_cast<int64_t>(part.integer);
      });
    });
  });
  if (sample.values.size() != types.size()) {
    fail("a sample has {} values, for {} types", sample.values.size(), types.size());
  }
}

}  // namespace sonde::pprof
