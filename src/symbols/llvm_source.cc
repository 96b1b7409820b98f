#include "symbols/llvm_source.h"

#include "base/json_reader.h"
#include "base/output_file.h"
#include "base/temporary_directory.h"
#include "base/text.h"
#include "os/installation.h"
#include "os/launching.h"
#include "symbols/demangle.h"

namespace sonde {
namespace {

std::string find_helper() {
  try {
    return find_installed_file("sonde-llvm");
  } catch (const Error&) {
    fail(
        "this sonde was built without LLVM, which reads the files of macOS and Windows; install "
        "llvm-dev, and build it again");
  }
}

// As the 14 in "libLLVM-14.so.1", or the 19 in "libLLVM.so.19.1".
std::string_view number_after(std::string_view word, std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  text.remove_prefix(std::min(text.find_first_of(kDigits, text.rfind(word)), text.size()));
  return text.substr(0, text.find_first_not_of(kDigits));
}

class LlvmSource final : public SymbolSource {
 public:
  LlvmSource(Module module, std::vector<std::string> candidates)
      : module_(std::move(module)), candidates_(std::move(candidates)) {}

  // Throws unless one of the candidates is the module's.
  void check() const {
    const JsonDocument answer(ask({}));
    if (answer.root()["is_found"].is_true()) return;
    const std::string problem = answer.root()["problem"].text_or("");
    fail("{}", problem.empty() ? "its file has no symbols, and no dSYM or PDB was found" : problem);
  }

  CodeInfo describe(ModuleOffset address) override { return describe_all({&address, 1})[0]; }

  std::vector<CodeInfo> describe_all(std::span<const ModuleOffset> addresses) override {
    std::vector<CodeInfo> answers;
    try {
      const JsonDocument document(ask(addresses));
      for (const JsonValue& answer : document.root()["answers"].items()) {
        answers.push_back(read_answer(answer));
      }
    } catch (const Error& error) {
      problem_ = error.what();
    }
    while (answers.size() < addresses.size()) answers.push_back({addresses[answers.size()]});
    return answers;
  }

  std::string problem() const override { return problem_; }

 private:
  std::string ask(std::span<const ModuleOffset> addresses) const {
    constexpr int kLoaderFailure = 127;
    const TemporaryDirectory directory;
    const std::string question_path = directory.path() + "/addresses";
    const std::string answer_path = directory.path() + "/answer";
    OutputFile question(question_path);
    for (const ModuleOffset address : addresses) question.write(fmt::format("{}\n", address.value));
    question.commit();
    std::vector command{find_helper(), question_path, answer_path, module_.debug_id,
                        module_.build_id};
    command.insert(command.end(), candidates_.begin(), candidates_.end());
    std::string complaint;
    const int status = run_helper_program(command, &complaint).shell_status();
    if (status == kLoaderFailure) {
      fail("the files of macOS and Windows need LLVM's library; install the package libllvm{}",
           number_after("libLLVM", complaint));
    }
    if (status != 0) fail("LLVM could not read {}, which may be corrupt", candidates_[0]);
    return read_file(answer_path).value_or("");
  }

  CodeInfo read_answer(JsonValue answer) {
    const auto kept = [&](std::string_view text) { return texts_[texts_.intern(text)]; };
    CodeInfo info{{answer["start"].unsigned_integer()},
                  static_cast<uint32_t>(answer["size"].unsigned_integer()),
                  {}};
    for (const JsonValue& place : answer["places"].items()) {
      const std::string_view name = place["function"].text();
      const bool is_mangled = name.starts_with("_Z") || name.starts_with("_R");
      info.places.push_back({is_mangled ? kept(demangle(name)) : kept(name),
                             kept(place["declared_in"].text()), kept(place["file"].text()),
                             static_cast<uint32_t>(place["line"].unsigned_integer())});
    }
    return info;
  }

  const Module module_;
  const std::vector<std::string> candidates_;
  StringTable texts_;
  std::string problem_;
};

}  // namespace

ModuleSymbols open_llvm_symbols(const Module& module, std::vector<std::string> candidates) {
  auto source = std::make_unique<LlvmSource>(module, std::move(candidates));
  try {
    source->check();
  } catch (const Error& error) {
    return {.problem = error.what()};
  }
  return {.source = std::move(source)};
}

}  // namespace sonde
