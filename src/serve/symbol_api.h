#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "symbols/module_symbols.h"

namespace sonde {

// The requests that the Firefox Profiler makes of a symbol server. Each writes its answer, or
// throws. Any thread may call them.
class SymbolApi {
 public:
  SymbolApi(Table<ModuleId, Module> modules, const FileFinder& finder)
      : modules_(std::move(modules)), finder_(finder) {}

  void symbolicate(JsonValue request, JsonWriter& json);
  // Only of a file that the debug information names for the address in the request.
  void source(JsonValue request, JsonWriter& json);
  void assembly(JsonValue request, JsonWriter& json);

 private:
  struct Opened {
    Module module;
    ModuleSymbols symbols;
  };

  Opened& open(std::string_view name, std::string_view debug_id, std::string_view build_id = {});
  void symbolicate_job(JsonValue job, JsonWriter& json);

  Table<ModuleId, Module> modules_;
  const FileFinder& finder_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Opened> opened_;  // by name and debug id
};

}  // namespace sonde
