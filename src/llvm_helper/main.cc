// sonde-llvm names addresses in the files of macOS and Windows. It is a program of its own, so that
// sonde neither loads LLVM nor ends when LLVM does, on a corrupt file.
//
// Usage: sonde-llvm ADDRESS_FILE ANSWER_FILE DEBUG_ID CODE_ID CANDIDATE...
// The first file has a decimal number on each line. symbols/llvm_source.cc reads the second.
#include <llvm/DebugInfo/Symbolize/Symbolize.h>
#include <llvm/Support/JSON.h>

#include <fstream>

#include "llvm_helper/symbol_files.h"

namespace sonde {
namespace {

std::string known_text(const std::string& text) {
  if (text == llvm::DILineInfo::BadString) return "";
  return llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
}

// Other names are left to sonde, so that they read as on Linux.
std::string with_microsofts_demangled(const std::string& name) {
  return name[0] == '?' ? llvm::symbolize::LLVMSymbolizer::DemangleName(name, nullptr) : name;
}

void write_answer(const SymbolFiles& files, uint64_t address, llvm::json::OStream& json) {
  const std::optional<SymbolFiles::Function> function = files.function_at(address);
  llvm::DIInliningInfo calls = files.calls_at(address);
  if (calls.getNumberOfFrames() == 0) calls.addFrame({});
  llvm::DILineInfo& outermost = *calls.getMutableFrame(calls.getNumberOfFrames() - 1);
  if (function && !function->name.empty()) outermost.FunctionName = function->name;
  json.attribute("start", static_cast<int64_t>(function ? function->start : address));
  json.attribute("size", static_cast<int64_t>(function ? function->size_bytes : 0));
  json.attributeArray("places", [&] {
    for (uint32_t i = calls.getNumberOfFrames(); i-- > 0;) {
      const llvm::DILineInfo& call = calls.getFrame(i);
      json.value(
          llvm::json::Object{{"function", known_text(with_microsofts_demangled(call.FunctionName))},
                             {"declared_in", known_text(call.StartFileName)},
                             {"file", known_text(call.FileName)},
                             {"line", call.Line}});
    }
  });
}

int run(llvm::ArrayRef<char*> arguments) {
  SymbolFiles files({arguments[2], arguments[3]});
  for (const char* path : arguments.drop_front(4)) files.add(path);
  std::error_code error;
  llvm::raw_fd_ostream output(arguments[1], error);
  if (error) return 1;
  llvm::json::OStream json(output);
  json.object([&] {
    json.attribute("is_found", !files.is_empty());
    json.attribute("problem", known_text(files.problem()));
    json.attributeArray("answers", [&] {
      std::ifstream addresses(arguments[0]);
      for (uint64_t address = 0; addresses >> address;) {
        json.object([&] { write_answer(files, address, json); });
      }
    });
  });
  return 0;
}

}  // namespace
}  // namespace sonde

int main(int count, char** arguments) {
  return count < 5 ? 2 : sonde::run({arguments + 1, arguments + count});
}
