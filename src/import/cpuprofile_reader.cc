#include "import/cpuprofile_reader.h"

#include "import/code_builder.h"
#include "import/v8_samples.h"

namespace sonde {

bool is_cpuprofile(JsonValue root) {
  return root.is_object() && (root["nodes"].is_array() || root["head"].is_object()) &&
         root["startTime"];
}

Profile read_cpuprofile(JsonValue root) {
  std::vector<V8Thread> threads;
  threads.push_back(read_whole_v8_profile(root));
  return convert_v8_threads(std::move(threads), [](const V8Thread&, Profile& profile) {
    return add_only_thread(profile, "JavaScript");
  });
}

}  // namespace sonde
