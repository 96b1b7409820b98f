#pragma once

#include <string>
#include <vector>

namespace sonde {

// Adds the "NAME=value" settings that get the sampling agent into the program at `program_path`,
// if that can take it unnoticed.
void add_preloading_settings(const std::string& program_path, const std::string& agent_path,
                             int channel_id, std::vector<std::string>& settings);

}  // namespace sonde
