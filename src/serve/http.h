#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// All that we use of HTTP. Only http.cc knows the library behind it.

namespace sonde {

struct HttpRequest {
  std::string_view method;
  std::string_view path;
  std::string_view host;
  std::string_view body;
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "text/plain";
  std::shared_ptr<const std::string> body;
  std::vector<std::pair<std::string, std::string>> headers;
};

// Both are called from several threads.
struct HttpHandler {
  std::function<bool(const HttpRequest&)> admits;  // asked before the body is read
  std::function<HttpResponse(const HttpRequest&)> respond;
};

class HttpServer {
 public:
  // Listens on the first free port of the range, or on any if it starts at 0. Throws if it cannot.
  HttpServer(const std::string& address, int first_port, int last_port, const HttpHandler& handler);
  ~HttpServer();

  int port() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct PostAnswer {
  int status = 0;    // 0 if none came
  std::string text;  // the start of its body, or why none came
  std::optional<int64_t> retry_after_seconds;
};

// Follows no redirect, since the headers may hold credentials.
class HttpPoster {
 public:
  using Headers = std::vector<std::pair<std::string, std::string>>;

  HttpPoster(const std::string& url, const Headers& headers, int timeout_seconds);
  ~HttpPoster();

  PostAnswer post(const std::string& body, const std::string& content_type);
  // Another thread may call it, to end a `post` that is waiting for its answer.
  void interrupt();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// `total_bytes` is 0 if unknown.
using DownloadProgress = std::function<void(uint64_t done_bytes, uint64_t total_bytes)>;

// Saves `url` as `path`. Returns false if the server does not have it, and throws if the server
// cannot be reached or stays silent for `timeout_seconds`.
bool download_file(const std::string& url, const std::string& path, int timeout_seconds,
                   const DownloadProgress& on_progress);

}  // namespace sonde
