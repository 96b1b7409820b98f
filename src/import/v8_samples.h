#pragma once

#include <functional>

#include "base/json_reader.h"
#include "model/profile.h"

// The samples of V8, which .cpuprofile files and Chrome's traces both hold.

namespace sonde {

// What V8 recorded of one thread.
struct V8Thread {
  struct Tick {
    int64_t time_us;
    int64_t node_id;
    int64_t line;  // 0 if unknown
  };

  void add_piece(JsonValue tree, JsonValue times);
  void add_nested(JsonValue root);

  int32_t pid = 0;
  int32_t tid = 0;
  int64_t start_us = 0;
  std::optional<int64_t> end_us;
  std::vector<JsonValue> nodes;
  std::vector<Tick> ticks;
};

int64_t v8_time_us(JsonValue time);
V8Thread read_whole_v8_profile(JsonValue root);

// Times count from the earliest start. `add_thread` makes the profile's thread for each.
Profile convert_v8_threads(std::vector<V8Thread> threads,
                           const std::function<ThreadId(const V8Thread&, Profile&)>& add_thread);

}  // namespace sonde
