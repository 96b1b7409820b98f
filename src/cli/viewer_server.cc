#include "cli/viewer_server.h"

#include <poll.h>

#include "base/environment.h"
#include "base/gzip.h"
#include "base/text.h"
#include "cli/terminal.h"
#include "os/browser.h"
#include "os/machine.h"
#include "serve/routes.h"
#include "session/source_reader.h"
#include "store/firefox_writer.h"

namespace sonde {
namespace {

std::string url_setting(const char* name, const std::string& fallback) {
  std::string_view url = environment_value(name);
  while (url.ends_with('/')) url.remove_suffix(1);
  return url.empty() ? fallback : std::string(url);
}

// The viewer reads a profile as one string, and Chrome allows 2^29 characters.
constexpr uint64_t kUsualLimitBytes = 500'000'000;

uint64_t viewer_limit_bytes() {
  const auto chosen = parse_integer<uint64_t>(environment_value("SONDE_VIEWER_LIMIT_BYTES"));
  return chosen > uint64_t{0} ? *chosen : kUsualLimitBytes;
}

std::string in_megabytes(uint64_t bytes) {
  return fmt::format("{:.{}f} MB", static_cast<double>(bytes) / 1e6, bytes < 10'000'000 ? 2 : 0);
}

// On every address, or behind a proxy, the server cannot know its host name.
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

}  // namespace

void warn_if_too_large(uint64_t json_bytes, const std::string& path, bool is_heap) {
  const uint64_t limit = viewer_limit_bytes();
  if (json_bytes <= limit) return;
  const std::string fact = fmt::format(
      "the profile is {} of JSON, and a browser can load about {}. `sonde report` still reads it.",
      in_megabytes(json_bytes), in_megabytes(limit));
  if (is_heap) return print_note(fact);
  // Aims well below the limit: names and stacks hardly shrink, and a thinned sample takes more
  // text.
  print_note(fmt::format("{} For the viewer, run: sonde import --thin {} -o {}.json.gz {}", fact,
                         4 * json_bytes / limit + 1,
                         base_name(path) == "thin.json.gz" ? "thinner" : "thin",
                         path.empty() ? "FILE" : quoted_for_shell(path)));
}

void serve_json(const std::function<void(Writer&)>& write_json, Table<ModuleId, Module> modules,
                const ReportWriter& write_report, const ServerOptions& options,
                const FileFinder& finder) {
  StringWriter compressed;
  GzipWriter gzip(compressed);
  write_json(gzip);
  gzip.finish();
  const auto make_page = [&](bool with_source) {
    StringWriter page;
    write_report(with_source ? make_source_reader(finder) : SourceReader(), page);
    return std::move(page.text);
  };
  const std::string host =
      contains(options.address, ":") ? "[" + options.address + "]" : options.address;
  SymbolApi symbols(std::move(modules), finder);
  Routes routes(std::move(compressed.text), make_page, symbols, expected_hosts(host));
  const auto respond = [&](const HttpRequest& request) {
    HttpResponse response = routes.respond(request);
    if (options.is_verbose) {
      print_note(fmt::format("{} {} {}", response.status, request.method, request.path));
    }
    return response;
  };
  SignalInbox signals;
  const HttpServer server(options.address, options.first_port, options.last_port,
                          {std::bind_front(&Routes::admits, &routes), respond});
  const std::string origin =
      url_setting("SAMPLY_SERVER_URL", fmt::format("http://{}:{}", host, server.port()));
  announce_server(origin + routes.prefix(), server.port(), options);
  wait_for_stop_signal(signals);
}

void serve_profile(const Profile& profile, const ServerOptions& options, const FileFinder& finder,
                   const std::optional<std::string>& loaded_path) {
  const auto write_json = [&](Writer& out) {
    const size_t json_bytes = write_firefox_profile(profile, out);
    if (loaded_path) warn_if_too_large(json_bytes, *loaded_path, profile.heap.has_value());
  };
  const auto write_report = [&](const SourceReader& read_source, Writer& out) {
    write_html({.profile = profile, .read_source = read_source}, out);
  };
  serve_json(write_json, profile.modules, write_report, options, finder);
}

}  // namespace sonde
