#pragma once

#include "cli/verb_parser.h"
#include "session/options.h"

// The options that several verbs share, so that they are spelled alike.

namespace sonde {

inline constexpr const char* kOnlyOnWindows = "it has a meaning only on Windows";

void declare_symbol_options(VerbParser& parser, SymbolOptions& options);
void declare_viewer_options(VerbParser& parser, ServerOptions& options, SymbolOptions& symbols);
// `path` holds the default.
void declare_output_path(VerbParser& parser, std::string& path, bool is_profile = false);
void declare_saving_options(VerbParser& parser, MakingOptions& options);
// With `count_in_names`, --include-args=N also puts N arguments into the names of processes.
void declare_argument_options(VerbParser& parser, KeptArguments& kept,
                              size_t* count_in_names = nullptr);
// The saving options, and those that name and reuse tracks.
void declare_output_options(VerbParser& parser, MakingOptions& options);
// The output options, and those that shape tracks of samples.
void declare_making_options(VerbParser& parser, MakingOptions& options);
void declare_target_options(VerbParser& parser, RecordOptions& options);
void declare_sampler_options(VerbParser& parser, RecordOptions& options);
void declare_duration_option(VerbParser& parser, LaunchOptions& options);
// With that of the duration.
void declare_launch_options(VerbParser& parser, LaunchOptions& options);
void declare_instance_option(VerbParser& parser, std::optional<std::string>& instance);
void declare_filter_options(VerbParser& parser, Filter& filter);
void declare_reading_options(VerbParser& parser, ReadingOptions& options);

// Each declares the last options of a verb, and parses.
std::vector<std::string> parse_making(VerbParser& parser, const std::vector<std::string>& arguments,
                                      MakingOptions& options, bool ends_at_command = false);
void parse_with_command(VerbParser& parser, const std::vector<std::string>& arguments,
                        LaunchOptions& options);
void parse_reading(VerbParser& parser, const std::vector<std::string>& arguments,
                   ReadingOptions& options);

// For after parsing.
void take_command(const std::vector<std::string>& operands, Command& command);
void check_target(const VerbParser& parser, const RecordOptions& options);
void check_time_range(const VerbParser& parser, const Filter& filter);

}  // namespace sonde
