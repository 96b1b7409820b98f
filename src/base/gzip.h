#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/writer.h"

struct z_stream_s;

namespace sonde {

// Writes a single gzip member: browsers reject a second one.
class GzipWriter final : public Writer {
 public:
  explicit GzipWriter(Writer& out);
  ~GzipWriter() override;

  void write(std::string_view data) override;
  void finish();

 private:
  void deflate_all(std::string_view data, int flush);

  Writer& out_;
  std::unique_ptr<z_stream_s> stream_;
  std::vector<uint8_t> buffer_;
};

class GzipReader {
 public:
  // `head` holds the bytes that were already read from `fd`.
  GzipReader(int fd, const std::string& head);
  ~GzipReader();

  // Fills `buffer` unless the data ends first. A file that is cut short just ends early, which
  // the reader of its content reports.
  size_t read(std::span<uint8_t> buffer);

 private:
  int fd_;
  std::unique_ptr<z_stream_s> stream_;
  std::vector<uint8_t> compressed_;
};

}  // namespace sonde
