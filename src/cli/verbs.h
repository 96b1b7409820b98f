#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/manual/verb_manual.h"

namespace sonde {

inline constexpr int kFailureStatus = 1;
inline constexpr int kUsageStatus = 2;

struct Verb {
  std::string_view name;
  std::string_view purpose;
  // Takes the arguments after the verb's name, and returns the exit status.
  int (*run)(const std::vector<std::string>& arguments);
};

std::span<const Verb> all_verbs();
std::vector<std::string> verb_names();
// Throws UsageError if there is none.
const Verb& verb_named(std::string_view name);

VerbManual manual_of(const Verb& verb);
Manual manual_of_all_verbs();
std::string overview_of_verbs();

int run_record(const std::vector<std::string>& arguments);
int run_heap(const std::vector<std::string>& arguments);
int run_cc(const std::vector<std::string>& arguments);
int run_import(const std::vector<std::string>& arguments);
int run_load(const std::vector<std::string>& arguments);
int run_report(const std::vector<std::string>& arguments);
int run_analyze(const std::vector<std::string>& arguments);
int run_export(const std::vector<std::string>& arguments);
int run_diff(const std::vector<std::string>& arguments);
int run_merge(const std::vector<std::string>& arguments);
int run_doctor(const std::vector<std::string>& arguments);
int run_help(const std::vector<std::string>& arguments);
int run_completions(const std::vector<std::string>& arguments);

}  // namespace sonde
