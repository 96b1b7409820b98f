#include "serve/http.h"

#include <httplib.h>

#include <filesystem>
#include <thread>

#include "base/bytes.h"
#include "base/error.h"
#include "base/output_file.h"
#include "base/text.h"
#include "serve/acceptor.h"

namespace sonde {
namespace {

constexpr size_t kLargestBodyBytes = 32 * kMiB;
constexpr size_t kWorkerCount = 8;

// The library's default, SO_REUSEPORT, would let us share a port with another profiler.
void set_listening_options(int socket) {
  const int yes = 1;
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  fcntl(socket, F_SETFD, FD_CLOEXEC);
}

// 0 for a safe body. The library would buffer a chunked or compressed body without any limit.
int status_for_unsafe_body(const httplib::Request& request) {
  const auto length = parse_integer<uint64_t>(request.get_header_value("Content-Length"));
  if (request.has_header("Content-Encoding")) return 415;
  if (request.has_header("Transfer-Encoding") || (request.method == "POST" && !length)) return 411;
  return length > kLargestBodyBytes ? 413 : 0;
}

// Later versions of the library renamed the setter.
void send_paths_as_given(auto& client) {
  if constexpr (requires { client.set_path_encode(false); }) {
    client.set_path_encode(false);
  } else {
    client.set_url_encode(false);
  }
}

void send(const HttpResponse& answer, httplib::Response& response) {
  response.status = answer.status;
  for (const auto& [name, value] : answer.headers) response.set_header(name, value);
  if (!answer.body || answer.body->empty()) return;
  // The library would compress a plain body, even a gzipped one, but not a provider's bytes.
  response.set_content_provider(
      answer.body->size(), answer.content_type,
      [body = answer.body](size_t offset, size_t size, httplib::DataSink& sink) {
        const std::string_view all = *body;
        const std::string_view part = all.substr(std::min(offset, all.size()), size);
        return !part.empty() && sink.write(part.data(), part.size());
      });
}

// Versions of the library differ in which of these they declare, so none can say `override`.
// NOLINTBEGIN(modernize-use-override, readability-convert-member-functions-to-static)
class ConnectionStream final : public httplib::Stream {
 public:
  explicit ConnectionStream(Connection& connection) : connection_(connection) {}

  ssize_t read(char* data, size_t size) { return connection_.read({data, size}); }
  ssize_t write(const char* data, size_t size) {
    return connection_.write({data, size}) ? static_cast<ssize_t>(size) : -1;
  }
  socket_t socket() const { return connection_.fd(); }

  // Reading and writing do their own waiting.
  bool is_readable() const { return true; }
  bool is_writable() const { return true; }
  bool wait_readable() const { return true; }
  bool wait_writable() const { return true; }

  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  time_t duration() const { return 0; }

 private:
  Connection& connection_;
};
// NOLINTEND(modernize-use-override, readability-convert-member-functions-to-static)

}  // namespace

// Uses the library only to bind, parse and answer. Its own loop gives each connection a worker at
// once, so a few silent clients would take all the workers.
struct HttpServer::State final : httplib::Server {
  ~State() override { const UniqueFd closed(svr_sock_.exchange(INVALID_SOCKET)); }

  int listening_fd() const { return svr_sock_; }

  // One request only: the unread body of a refused one must not be taken for the next.
  void answer(Connection& connection) {
    ConnectionStream stream(connection);
    process_one(*this, stream);
  }

  // Later versions also take both ends' addresses.
  static void process_one(auto& server, httplib::Stream& stream) {
    bool is_closed = false;
    if constexpr (requires { server.process_request(stream, true, is_closed, nullptr); }) {
      server.process_request(stream, true, is_closed, nullptr);
    } else {
      server.process_request(stream, "", 0, "", 0, true, is_closed, nullptr);
    }
  }

  int port = -1;
  std::optional<Acceptor> acceptor;
  std::optional<httplib::ThreadPool> workers;
  std::thread thread;
};

HttpServer::HttpServer(const std::string& address, int first_port, int last_port,
                       const HttpHandler& handler)
    : state_(std::make_unique<State>()) {
  using Handling = httplib::Server::HandlerResponse;
  State& server = *state_;
  server.set_socket_options(set_listening_options);
  server.set_payload_max_length(kLargestBodyBytes);
  server.set_pre_routing_handler(
      [handler](const httplib::Request& request, httplib::Response& response) {
        // The library would promise any range that is asked for, even one past the end. A server
        // may always send the whole instead.
        const_cast<httplib::Request&>(request).ranges.clear();
        const std::string host = request.get_header_value("Host");
        const HttpRequest head{request.method, request.path, host};
        if (request.method != "POST" || !handler.admits(head)) {
          send(handler.respond(head), response);
        } else if (const int status = status_for_unsafe_body(request)) {
          response.status = status;
        } else {
          return Handling::Unhandled;
        }
        return Handling::Handled;
      });
  // With a reader, the library does not try to parse the body as a form, which curl says it is.
  server.Post(".*", [handler](const httplib::Request& request, httplib::Response& response,
                              const httplib::ContentReader& read) {
    std::string body;
    if (!request.is_multipart_form_data()) {
      read([&](const char* data, size_t size) { return !body.append(data, size).empty(); });
    }
    const std::string host = request.get_header_value("Host");
    send(handler.respond({request.method, request.path, host, body}), response);
  });

  errno = 0;
  if (first_port == 0) server.port = server.bind_to_any_port(address);
  for (int port = first_port; port != 0 && port <= last_port && server.port < 0; ++port) {
    server.stop();  // else newer versions of the library refuse all ports after a busy one
    if (server.bind_to_port(address, port)) server.port = port;
  }
  if (server.port < 0) {
    fail("cannot listen on {}, port {}{}: {}; choose another with --address or --port", address,
         first_port, last_port > first_port ? fmt::format(" to {}", last_port) : "",
         errno == 0 ? "no such address" : errno_text());
  }
  Acceptor& acceptor = server.acceptor.emplace(server.listening_fd());
  httplib::ThreadPool& workers = server.workers.emplace(kWorkerCount);
  server.thread = std::thread([&] {
    while (const std::shared_ptr<Connection> connection = acceptor.next_request()) {
      workers.enqueue([&server, connection] { server.answer(*connection); });
    }
    workers.shutdown();
  });
}

HttpServer::~HttpServer() {
  state_->acceptor->stop();
  state_->thread.join();
}

int HttpServer::port() const { return state_->port; }

struct HttpPoster::State {
  explicit State(const std::string& origin) : client(origin) {}

  httplib::Client client;
  httplib::Request request;
};

HttpPoster::HttpPoster(const std::string& url, const Headers& headers, int timeout_seconds) {
  const size_t path_start = url.find('/', url.find("://") + 3);
  state_ = std::make_unique<State>(url.substr(0, path_start));
  httplib::Client& client = state_->client;
  send_paths_as_given(client);
  client.set_connection_timeout(timeout_seconds);
  client.set_read_timeout(timeout_seconds);
  client.set_write_timeout(timeout_seconds);
  state_->request.method = "POST";
  state_->request.path = url.substr(path_start);
  state_->request.headers.insert(headers.begin(), headers.end());
}

HttpPoster::~HttpPoster() = default;

PostAnswer HttpPoster::post(const std::string& body, const std::string& content_type) {
  constexpr size_t kMostTextBytes = 4096;
  PostAnswer answer;
  httplib::Request request = state_->request;
  request.body = body;
  request.set_header("Content-Type", content_type);
  request.response_handler = [&](const httplib::Response& response) {
    answer.status = response.status;
    answer.retry_after_seconds = parse_integer<int64_t>(response.get_header_value("Retry-After"));
    return true;
  };
  request.content_receiver = [&](const char* data, size_t size, auto... /*progress*/) {
    answer.text.append(data, size);
    return answer.text.size() < kMostTextBytes;
  };
  const httplib::Result result = state_->client.send(request);
  if (result) answer.status = result->status;
  if (answer.status != 0) return answer;
  answer.text = result.error() == httplib::Error::SSLServerVerification
                    ? "its certificate is not trusted; SSL_CERT_FILE names those that are"
                : result.error() == httplib::Error::Read
                    ? "it broke off, or did not answer in time"
                    : fmt::format("it cannot be reached ({})", httplib::to_string(result.error()));
  return answer;
}

void HttpPoster::interrupt() { state_->client.stop(); }

bool download_file(const std::string& url, const std::string& path, int timeout_seconds,
                   const DownloadProgress& on_progress) {
  if (!url.starts_with("http://") && !url.starts_with("https://")) fail("it is no HTTP URL");
  const size_t path_start = url.find('/', url.find("://") + 3);
  httplib::Client client(url.substr(0, path_start));
  client.set_follow_location(true);
  send_paths_as_given(client);
  client.set_connection_timeout(timeout_seconds);
  client.set_read_timeout(timeout_seconds);

  std::optional<OutputFile> file;
  int status = 0;
  const httplib::Result result = client.Get(
      url.substr(path_start),
      [&](const httplib::Response& response) {
        status = response.status;
        if (status != 200) return false;
        std::error_code ignored;  // making the file will name the cause
        std::filesystem::create_directories(directory_name(path), ignored);
        file.emplace(path);
        return true;
      },
      [&](const char* data, size_t size) {
        file->write({data, size});
        return true;
      },
      [&](uint64_t done_bytes, uint64_t total_bytes) {
        on_progress(done_bytes, total_bytes);
        return true;
      });
  if (status == 404 || status == 403) return false;
  if (status != 200 && status != 0) fail("it answered with status {}", status);
  if (result.error() == httplib::Error::Read) {
    fail("it broke off, or timed out after {} s", timeout_seconds);
  }
  if (!result || !file) fail("it cannot be reached ({})", httplib::to_string(result.error()));
  file->commit();
  return true;
}

}  // namespace sonde
