#pragma once

#include "analysis/limits.h"

// Decides a limit from the values that its figure had in each side's runs.

namespace sonde {

// Runs made in turn are trusted to be within a limit only after this many. A slowdown that strikes
// one run in five is then missed about once in a thousand times.
inline constexpr int64_t kLeastRunsToClear = 30;

// A limit passes only if the mean, the mean without the far slower runs and the median are all
// within it, so that no side's spread can excuse a change. A hard limit ignores `before`.
Verdict judge_limit(const Limit& limit, Unit unit, const RunFigures& before,
                    const RunFigures& after, RunOrder order);

}  // namespace sonde
