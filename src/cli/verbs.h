#pragma once

#include <string>
#include <vector>

namespace sonde {

inline constexpr int kFailureStatus = 1;
inline constexpr int kUsageStatus = 2;

// Takes the arguments after "sonde", and returns the exit status.
int run_verb(const std::vector<std::string>& arguments);

// Each takes the arguments after the verb's name.
int run_record(const std::vector<std::string>& arguments);
int run_top(const std::vector<std::string>& arguments);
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
