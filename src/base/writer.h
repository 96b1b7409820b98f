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

class CountingWriter final : public Writer {
 public:
  explicit CountingWriter(Writer& out) : out_(out) {}

  void write(std::string_view data) override {
    out_.write(data);
    bytes_ += data.size();
  }
  size_t bytes() const { return bytes_; }

 private:
  Writer& out_;
  size_t bytes_ = 0;
};

class StringWriter final : public Writer {
 public:
  void write(std::string_view data) override { text += data; }
  std::string text;
};

}  // namespace sonde
