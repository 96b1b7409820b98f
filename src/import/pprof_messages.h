#pragma once

#include <string_view>
#include <vector>

#include "base/hash_map.h"

// The messages of pprof's format, with their strings looked up. All views lie in the file's bytes.

namespace sonde::pprof {

struct ValueType {
  std::string_view name;
  std::string_view unit;
};

struct Label {
  std::string_view key;
  std::string_view text;
  int64_t number = 0;
};

struct Sample {
  std::vector<uint64_t> location_ids;  // innermost first
  std::vector<int64_t> values;
  std::vector<Label> labels;
};

struct Mapping {
  uint64_t start = 0;
  uint64_t limit = 0;
  uint64_t file_offset = 0;
  std::string_view path;
  std::string_view build_id;
};

struct Line {
  uint64_t function_id = 0;
  int64_t number = 0;
};

struct Location {
  uint64_t mapping_id = 0;
  uint64_t address = 0;
  std::vector<Line> lines;  // innermost first
};

struct Function {
  std::string_view name;
  std::string_view file;
};

// Whether the first bytes of a file are those of such a file, which has no mark of its own.
bool is_start_of_file(std::string_view start);

class File {
 public:
  // Throws if it is malformed.
  explicit File(std::string_view bytes);

  size_t sample_count() const { return samples_.size(); }
  // Samples are most of a file, so they are decoded one at a time. Throws if it is malformed.
  void read_sample(size_t index, Sample& sample) const;

  std::vector<ValueType> types;
  std::string_view default_type;
  ValueType period_type;
  int64_t period = 0;
  int64_t time_ns = 0;
  int64_t duration_ns = 0;
  std::vector<std::string_view> comments;
  uint64_t first_mapping_id = 0;  // it is the program's
  HashMap<uint64_t, Mapping> mappings;
  HashMap<uint64_t, Location> locations;
  HashMap<uint64_t, Function> functions;

 private:
  std::string_view string_at(uint64_t index) const;
  ValueType read_value_type(std::string_view message) const;
  void add_mapping(std::string_view message);
  void add_location(std::string_view message);
  void add_function(std::string_view message);

  std::vector<std::string_view> strings_;
  std::vector<std::string_view> samples_;
};

}  // namespace sonde::pprof
