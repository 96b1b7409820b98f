#pragma once

#include <string_view>

// The parts of notes which say that something was not counted. A saved profile has its notes only
// as sentences, and `diff` knows them by these words, so they never change.
namespace sonde::phrase {

inline constexpr std::string_view kNotCounted = "Not counted: ";
inline constexpr std::string_view kNotSampled = "Not sampled: ";
inline constexpr std::string_view kGoProgram = " is a Go program";
inline constexpr std::string_view kOwnAllocator = " has its own allocator built in";
inline constexpr std::string_view kCountingStopped = "Counting stopped in ";
inline constexpr std::string_view kDhatFile = "DHAT's file ";
inline constexpr std::string_view kRequestsNotCounted = "Some client requests are not counted";
inline constexpr std::string_view kHiddenByKernel = "the kernel hides a set-user-ID";
inline constexpr std::string_view kAccessesNotCounted = "Accesses were not counted";
inline constexpr std::string_view kUnfinished = "This recording was not finished";
inline constexpr std::string_view kTimeWasUp = "The time was up";
inline constexpr std::string_view kLeftRunning = "Left running, and no longer recorded";

}  // namespace sonde::phrase
