#include "cli/viewer_server.h"

#include <poll.h>

#include "base/environment.h"
#include "base/gzip.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "cli/viewer_limit.h"
#include "os/browser.h"
#include "os/machine.h"
#include "report/html/html_report.h"
#include "serve/routes.h"
#include "store/firefox_writer.h"

namespace sonde {
namespace {

std::string url_setting(const char* name, const std::string& fallback) {
  std::string_view url = environment_value(name);
  while (url.ends_with('/')) url.remove_suffix(1);
  return url.empty() ? fallback : std::string(url);
}

class LoggingHandler final : public HttpHandler {
 public:
  explicit LoggingHandler(Routes& routes) : routes_(routes) {}

  bool admits(const HttpRequest& request) const override { return routes_.admits(request); }
  HttpResponse respond(const HttpRequest& request) override {
    HttpResponse response = routes_.respond(request);
    print_note(fmt::format("{} {} {}", response.status, request.method, request.path));
    return response;
  }

 private:
  Routes& routes_;
};

// On every address, or behind a proxy, the server cannot know what it will be called.
std::vector<std::string> expected_hosts(const std::string& host) {
  if (host == "0.0.0.0" || host == "[::]" || !environment_value("SAMPLY_SERVER_URL").empty()) {
    return {};
  }
  return {host, "127.0.0.1", "localhost", "[::1]"};
}

void announce_server(const std::string& base_url, int port, const ServerOptions& options) {
  const std::string url =
      fmt::format("{}/from-url/{}/?symbolServer={}",
                  url_setting("PROFILER_URL", "https://profiler.firefox.com"),
                  percent_encode(base_url + "/profile.json"), percent_encode(base_url));
  print_to_stdout(url + "\n");
  if (!options.prints_url_only && !open_in_browser(url)) {
    const std::string_view user = environment_value("USER");
    print_to_stderr(fmt::format(
        "There is no browser here. On your own machine, run this, and then open the URL above:\n"
        "  ssh -L {0}:{1}:{0} {2}{3}{4}\n",
        port, options.address, user, user.empty() ? "" : "@", this_machine().host_name));
  }
  print_to_stderr(
      fmt::format("A report that needs no internet: {}{}\n", base_url, Routes::kPagePath));
  print_to_stderr("Serving the profile to the viewer. Ctrl-C stops.\n");
}

void wait_for_stop_signal(SignalInbox& signals) {
  for (pollfd watched{signals.fd(), POLLIN};; poll(&watched, 1, -1)) {
    const std::optional<ReceivedSignal> received = signals.take();
    if (received && received->would_end_us) return;
  }
}

std::string make_html(const Profile& profile) {
  StringWriter page;
  write_html({profile}, page);
  return std::move(page.text);
}

void serve_gzip(std::string compressed_json, Table<ModuleId, Module> modules,
                Routes::PageMaker make_page, const ServerOptions& options,
                const FileFinder& finder) {
  const std::string host =
      contains(options.address, ":") ? "[" + options.address + "]" : options.address;
  SymbolApi symbols(std::move(modules), finder);
  Routes routes(std::move(compressed_json), std::move(make_page), symbols, expected_hosts(host));
  LoggingHandler logged_routes(routes);
  SignalInbox signals;
  const HttpServer server(options.address, options.first_port, options.last_port,
                          options.is_verbose ? static_cast<HttpHandler&>(logged_routes) : routes);
  const std::string origin =
      url_setting("SAMPLY_SERVER_URL", fmt::format("http://{}:{}", host, server.port()));
  announce_server(origin + routes.prefix(), server.port(), options);
  wait_for_stop_signal(signals);
}

}  // namespace

void serve_profile(const Profile& profile, const ServerOptions& options, const FileFinder& finder,
                   const std::optional<std::string>& loaded_path) {
  StringWriter compressed;
  GzipWriter gzip(compressed);
  const size_t json_bytes = write_firefox_profile(profile, gzip);
  gzip.finish();
  if (loaded_path) warn_if_too_large(json_bytes, *loaded_path, profile.heap.has_value());
  serve_gzip(
      std::move(compressed.text), profile.modules, [&] { return make_html(profile); }, options,
      finder);
}

void serve_json(std::string_view json, Table<ModuleId, Module> modules,
                const std::function<Profile()>& read_profile, const ServerOptions& options,
                const FileFinder& finder) {
  StringWriter compressed;
  GzipWriter gzip(compressed);
  gzip.write(json);
  gzip.finish();
  serve_gzip(
      std::move(compressed.text), std::move(modules), [&] { return make_html(read_profile()); },
      options, finder);
}

}  // namespace sonde
