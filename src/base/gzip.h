#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/decompress.h"
#include "base/writer.h"

namespace sonde {

// Writes a single gzip member: browsers reject a second one.
class GzipWriter final : public Writer {
 public:
  explicit GzipWriter(Writer& out);
  ~GzipWriter() override;

  void write(std::string_view data) override;
  void finish();

 private:
  struct State;

  void deflate(Bytes plain);

  Writer& out_;
  std::unique_ptr<State> state_;
};

// Reads any number of members as one stream.
class GzipReader final : public Unpacker {
 public:
  // `head` holds the bytes that were already read from `fd`.
  GzipReader(int fd, const std::string& head);
  ~GzipReader() override;

  size_t read(std::span<uint8_t> buffer) override;
  uint64_t compressed_bytes() const override { return total_compressed_bytes_; }

 private:
  struct State;

  size_t inflate(std::span<uint8_t> plain);

  int fd_;
  std::unique_ptr<State> state_;
  std::vector<uint8_t> compressed_;
  uint64_t total_compressed_bytes_;
};

}  // namespace sonde
