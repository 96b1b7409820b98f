#include "serve/symbol_api.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "symbols/disassembler.h"

namespace sonde {
namespace {

constexpr uint64_t kLongestDisassemblyBytes = 4 * kMiB;

std::string hex(uint64_t value) { return fmt::format("{:#x}", value); }

uint64_t hex_field(JsonValue request, std::string_view key) {
  const std::optional<uint64_t> value = parse_integer<uint64_t>(request[key].text(), 16);
  if (!value) fail("\"{}\" should hold a number in hex", key);
  return *value;
}

void write_place(const SourcePlace& place, JsonWriter& json) {
  if (!place.function.empty()) json.field("function", place.function);
  if (!place.file.empty()) json.field("file", place.file);
  if (place.line != 0) json.field("line", place.line);
}

void write_code_info(const CodeInfo& info, ModuleOffset address, std::string_view module_name,
                     JsonWriter& json) {
  if (!info.is_named() && info.function_size_bytes == 0) return;
  // Code without a name is still one function, if the unwind information gives its bounds.
  if (!info.is_named()) {
    json.field("function", fmt::format("{}+{:#x}", module_name, info.function_start.value));
  }
  write_place(info.places[0], json);
  json.field("function_offset", hex(address - info.function_start));
  if (info.function_size_bytes != 0) json.field("function_size", hex(info.function_size_bytes));
  if (info.places.size() == 1) return;
  const std::vector<SourcePlace> innermost_first(info.places.rbegin(), info.places.rend() - 1);
  json.key("inlines").objects(innermost_first,
                              [&](const SourcePlace& place) { write_place(place, json); });
}

}  // namespace

SymbolApi::Opened& SymbolApi::open(std::string_view name, std::string_view debug_id,
                                   std::string_view build_id) {
  const auto listed = std::ranges::find_if(modules_, [&](const Module& module) {
    return debug_id.empty()
               ? !build_id.empty() && absl::EqualsIgnoreCase(module.build_id, std::string(build_id))
               : module.name == name && module.debug_id == debug_id;
  });
  // A request gives no path. A module that the profile lacks is sought only by name and id.
  const std::string leaf(base_name(name));
  const Module module =
      listed != modules_.end() ? *listed : Module{leaf, leaf, {}, std::string(debug_id)};
  const auto [entry, is_new] = opened_.try_emplace({module.name, module.debug_id});
  if (is_new) entry->second = {module, open_module_symbols(module, nullptr, finder_)};
  return entry->second;
}

void SymbolApi::symbolicate(JsonValue request, JsonWriter& json) {
  const std::lock_guard lock(mutex_);
  const std::vector<JsonValue> jobs =
      request["jobs"] ? request["jobs"].items() : std::vector{request};
  json.key("results").objects(jobs, [&](const JsonValue& job) { symbolicate_job(job, json); });
}

void SymbolApi::symbolicate_job(JsonValue job, JsonWriter& json) {
  struct Listed {
    std::string_view name;
    std::string_view debug_id;
    std::vector<ModuleOffset> addresses;  // sorted, each once
    std::vector<CodeInfo> answers;        // one for each, or none without symbols
  };
  if (!job["memoryMap"].is_array()) fail("\"memoryMap\" is missing");
  std::vector<Listed> memory_map;
  for (const JsonValue& entry : job["memoryMap"].items()) {
    const std::vector<JsonValue> pair = entry.items();
    if (pair.size() != 2) fail("an entry of \"memoryMap\" should be [name, id]");
    memory_map.push_back({pair[0].text(), pair[1].text()});
  }

  for (const JsonValue& stack : job["stacks"].items()) {
    for (const JsonValue& frame : stack.items()) {
      const std::vector<int64_t> pair = frame.integers();
      if (pair.size() != 2) fail("a frame should be [module index, address]");
      if (pair[0] == -1) continue;
      if (static_cast<size_t>(pair[0]) >= memory_map.size()) fail("there is no module {}", pair[0]);
      memory_map[pair[0]].addresses.push_back({static_cast<uint64_t>(pair[1])});
    }
  }
  for (Listed& module : memory_map) {
    std::vector<ModuleOffset>& addresses = module.addresses;
    if (addresses.empty()) continue;
    std::ranges::sort(addresses);
    addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
    if (SymbolSource* source = open(module.name, module.debug_id).symbols.source.get()) {
      module.answers = source->describe_all(addresses);
    }
  }

  const auto write_frame = [&](const std::vector<int64_t>& frame) {
    const ModuleOffset address{static_cast<uint64_t>(frame[1])};
    json.field("module_offset", hex(address.value));
    if (frame[0] == -1) return;
    const Listed& module = memory_map[frame[0]];
    json.field("module", module.name);
    if (module.answers.empty()) return;
    const size_t at =
        std::ranges::lower_bound(module.addresses, address) - module.addresses.begin();
    write_code_info(module.answers[at], address, module.name, json);
  };
  json.key("stacks").array([&] {
    for (const JsonValue& stack : job["stacks"].items()) {
      size_t index = 0;
      json.objects(stack.items(), [&](const JsonValue& frame) {
        json.field("frame", index++);
        write_frame(frame.integers());
      });
    }
  });
  json.key("found_modules").object([&] {
    for (const Listed& module : memory_map) {
      json.field(fmt::format("{}/{}", module.name, module.debug_id),
                 module.addresses.empty() ? std::nullopt : std::optional(!module.answers.empty()));
    }
  });
}

void SymbolApi::source(JsonValue request, JsonWriter& json) {
  const std::lock_guard lock(mutex_);
  const std::string path(request["file"].text());
  const ModuleOffset address{hex_field(request, "moduleOffset")};
  const Opened& opened = open(request["debugName"].text(), request["debugId"].text());
  if (!opened.symbols.source) {
    fail("no symbols for {}: {}", opened.module.name, opened.symbols.problem);
  }
  const auto names_file = [&](const SourcePlace& place) {
    return !path.empty() && (place.file == path || place.declared_in == path);
  };
  if (std::ranges::none_of(opened.symbols.source->describe(address).places, names_file)) {
    fail("the debug information does not name {} for this address", path);
  }
  const std::optional<std::string> text = read_source_file(opened.module, path, finder_);
  if (!text) fail("cannot read {}", path);
  json.field("symbolsLastModified", nullptr);
  json.field("sourceLastModified", nullptr);
  json.field("file", path);
  json.field("source", *text);
}

void SymbolApi::assembly(JsonValue request, JsonWriter& json) {
  const std::lock_guard lock(mutex_);
  const ModuleOffset start{hex_field(request, "startAddress")};
  uint64_t size = hex_field(request, "size");
  Opened& opened = open(request["debugName"].text_or(request["name"].text_or("")),
                        request["debugId"].text_or(""), request["codeId"].text_or(""));
  ModuleSymbols& symbols = opened.symbols;
  if (!symbols.binary) symbols.binary = find_module_binary(opened.module, finder_);
  if (!symbols.binary) fail("the binary {} was not found", opened.module.name);
  if (request["continueUntilFunctionEnd"].is_true() && symbols.source) {
    const CodeInfo info = symbols.source->describe(start);
    size = std::max(size, info.function_start + info.function_size_bytes - start);
  }
  const Disassembly code =
      disassemble(*symbols.binary, {start, start + std::min(size, kLongestDisassemblyBytes)});

  json.field("startAddress", hex(start.value));
  json.field("size", hex(code.end - start));
  json.field("arch", code.arch_name);
  json.key("syntax").literal(code.has_att_syntax ? R"(["Intel","AT&T"])" : R"(["ARM"])");
  json.key("instructions").array([&] {
    for (const Instruction& instruction : code.instructions) {
      json.array([&] {
        json.value(instruction.address - start);
        json.value(instruction.intel_text);
        if (code.has_att_syntax) json.value(instruction.att_text);
      });
    }
  });
}

}  // namespace sonde
