#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "model/profile.h"

namespace sonde {

// At most `width` bytes, ending in "..." if it was longer. No character is cut in two.
std::string cut_to_fit(std::string_view text, size_t width);

// Fits a name into `width` bytes by dropping, in turn, its parameters, its template arguments and
// its outer namespaces. A name that fits stays as it is.
std::string shorten_name(std::string_view name, size_t width);

// "shop::serve" for "shop::serve(int) const".
std::string without_parameters(std::string_view name);

// Valgrind starts the name of a function template with the type that it returns.
std::string_view without_return_type(std::string_view name);

// "shop::serve()" for "shop::serve()::{lambda()#1}::operator()() const", and for a function of the
// standard library that was made for that lambda. Otherwise empty.
std::string_view owner_of_lambda(std::string_view name);

// True for a Rust closure, and for any C++ call operator, as that of a lambda.
bool is_closure_name(std::string_view name);

// Without the suffix that a compiler gives to its copies and parts of a function.
std::string_view name_across_builds(std::string_view name);

// Where two of `shown` are equal and their `names` are not, makes them show the difference.
void tell_apart(std::span<const std::string_view> names, size_t width,
                std::span<std::string> shown);

// As `shorten_name`, and without the suffix of a compiler's copy.
std::string brief_name(std::string_view name, size_t width);

// "outer > inner", "outer > ... > inner" unless the call is direct, or the one that is not empty. A
// name is not repeated, and where there is no room for both only the outer is given.
std::string name_call(std::string_view outer, std::string_view inner, size_t width,
                      bool is_direct = true);

// Of a module, or of "file:line", whose line is kept.
std::string shorten_place(std::string_view place, size_t width);

// The C library's debug information has its own aliases for the names that programs call.
std::string_view public_name(std::string_view name);

// The functions that a user means by `text`: those with exactly that name, else with that name
// once parameters and namespaces are left out, else those that it matches as a pattern with "*".
struct FunctionMatch {
  enum class Kind : uint8_t { kExact, kShortForm, kPattern };

  std::vector<FunctionId> functions;
  Kind kind = Kind::kExact;
};
FunctionMatch match_functions(const Profile& profile, std::string_view text);

// Whether each profile matches `text`, and no less exactly than the other.
std::array<bool, 2> which_have_function(const Profile& one, const Profile& other,
                                        std::string_view text);

// The matches, or else those with `text` as a part of their name. Throws if there are none, or if a
// part matches several names.
std::vector<FunctionId> find_functions(const Profile& profile, std::string_view text);

}  // namespace sonde
