#include "analysis/code_importer.h"

namespace sonde {

void CodeImporter::import_from(Profile& source) {
  source_modules_ = {};
  for (const Module& module : source.modules) source_modules_.add(import_module(module));

  Table<FrameId, FrameId> frames(source.frames.size());
  rewrite_stacks(source, [&](StackIndex& /*of_source*/, StackId caller, FrameId frame) {
    if (!frames[frame]) frames[frame] = import_frame(source, source.frames[frame]);
    return stacks_.intern(caller, frames[frame]);
  });
  for (Thread& thread : source.threads) {
    for (Marker& marker : thread.markers) {
      marker.name = import_string(source, marker.name);
      marker.text = import_string(source, marker.text);
    }
  }
}

ModuleId CodeImporter::import_module(const Module& module) {
  ModuleId& id =
      modules_[{module.name, module.path, module.build_id, module.debug_id, module.kind}];
  if (!id) id = target_.modules.add(module);
  // One host may lack the symbols that another has.
  if (target_.modules[id].problem.empty()) target_.modules[id].problem = module.problem;
  return id;
}

StringId CodeImporter::import_string(const Profile& source, StringId id) {
  return id ? target_.strings.intern(source.strings[id]) : id;
}

FunctionId CodeImporter::import_function(const Profile& source, FunctionId id) {
  if (!id) return id;
  Function function = source.functions[id];
  function.name = import_string(source, function.name);
  function.file = import_string(source, function.file);
  if (function.module) function.module = source_modules_[function.module];
  FunctionId& known =
      functions_[{function.name, function.module, function.file, function.is_named}];
  if (!known) known = target_.functions.add(function);
  return known;
}

SymbolId CodeImporter::import_symbol(const Profile& source, SymbolId id) {
  if (!id) return id;
  Symbol symbol = source.symbols[id];
  symbol.module = source_modules_[symbol.module];
  symbol.name = import_string(source, symbol.name);
  SymbolId& known = symbols_[{symbol.module, symbol.start, symbol.size_bytes, symbol.name}];
  if (!known) known = target_.symbols.add(symbol);
  return known;
}

FrameId CodeImporter::import_frame(const Profile& source, Frame frame) {
  if (frame.module) frame.module = source_modules_[frame.module];
  frame.function = import_function(source, frame.function);
  frame.symbol = import_symbol(source, frame.symbol);
  frame.file = import_string(source, frame.file);
  FrameId& known = frames_[{frame.module, frame.address.has_value(),
                            frame.address.value_or(ModuleOffset()), frame.function, frame.symbol,
                            frame.file, frame.line, frame.inline_depth, frame.category}];
  if (!known) known = target_.frames.add(frame);
  return known;
}

}  // namespace sonde
