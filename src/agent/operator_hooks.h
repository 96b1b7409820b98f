#pragma once

namespace sonde::agent {

// Decides how new and delete are served. Call it once malloc works.
void choose_operator_route();

}  // namespace sonde::agent
