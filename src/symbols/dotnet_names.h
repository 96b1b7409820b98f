#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sonde {

// "Shop.Cart.Add" for "instance void [Shop] Shop.Cart`1[System.Int32]::Add(int32)[QuickJitted]", so
// that a method is one function however often it was compiled. Nothing for another runtime's name.
std::optional<std::string> dotnet_method_name(std::string_view signature);

}  // namespace sonde
