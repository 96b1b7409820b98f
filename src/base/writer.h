#pragma once

#include <string>
#include <string_view>

namespace sonde {

// Where an output's bytes go. `write` throws Error if they cannot.
class Writer {
 public:
  virtual ~Writer() = default;
  virtual void write(std::string_view data) = 0;
};

class StringWriter final : public Writer {
 public:
  void write(std::string_view data) override { text += data; }
  std::string text;
};

}  // namespace sonde
