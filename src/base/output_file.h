#pragma once

#include <string>

#include "base/file.h"
#include "base/writer.h"

namespace sonde {

// A file that appears whole or not at all: it is written under a temporary name and renamed by
// `commit`, so a failure leaves an older file as it was. "-" is stdout; devices and FIFOs are
// written directly.
class OutputFile final : public Writer {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() override;

  // Throws now what writing would throw later, and leaves nothing behind.
  static void check_writable(const std::string& path);
  static bool is_stdout(const std::string& path);
  // False for what is written directly.
  static bool is_replaced_whole(const std::string& path);

  void write(std::string_view data) override;
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::string path_;
  std::string target_path_;     // with links followed
  std::string temporary_path_;  // empty when writing directly
  UniqueFd fd_;
};

}  // namespace sonde
