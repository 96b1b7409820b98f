#include "serve/routes.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace sonde {
namespace {

constexpr size_t kTokenBytes = 24;

bool is_get_request(const HttpRequest& request) {
  return request.method == "GET" || request.method == "HEAD";
}

HttpResponse text_response(int status, std::string text) {
  return {.status = status, .body = std::make_shared<std::string>(std::move(text) + "\n")};
}

template <class WriteFields>
HttpResponse json_response(int status, WriteFields write_fields) {
  StringWriter out;
  JsonWriter json(out);
  json.object([&] { write_fields(json); });
  json.finish();
  return {status, "application/json", std::make_shared<std::string>(std::move(out.text))};
}

HttpResponse call_api(SymbolApi& api, void (SymbolApi::*method)(JsonValue, JsonWriter&),
                      std::string_view body) {
  // The viewer shows the "error" of an answer only if its status is 200.
  int error_status = 400;
  try {
    const JsonDocument request{std::string(body)};
    error_status = 200;
    return json_response(200, [&](JsonWriter& json) { (api.*method)(request.root(), json); });
  } catch (const Error& error) {
    return json_response(error_status,
                         [&](JsonWriter& json) { json.field("error", error.what()); });
  }
}

}  // namespace

Routes::Routes(std::string gzipped_profile, PageMaker make_page, SymbolApi& symbols,
               std::vector<std::string> hosts)
    : prefix_("/" + random_hex(kTokenBytes)),
      gzipped_profile_(std::make_shared<std::string>(std::move(gzipped_profile))),
      make_page_(std::move(make_page)),
      symbols_(symbols),
      hosts_(std::move(hosts)) {}

// A page can make its own name resolve to this machine. The port may differ, through `ssh -L`.
bool Routes::is_known_host(std::string_view host) const {
  const std::string name(host.ends_with(']') ? host : host.substr(0, host.rfind(':')));
  return hosts_.empty() || std::ranges::any_of(hosts_, [&](const std::string& known) {
           return absl::EqualsIgnoreCase(known, name);
         });
}

bool Routes::admits(const HttpRequest& request) const {
  return is_known_host(request.host) && request.path.starts_with(prefix_ + "/");
}

HttpResponse Routes::respond(const HttpRequest& request) {
  if (!is_known_host(request.host)) return text_response(403, "Unknown host.");
  if (!admits(request)) return text_response(404, "Not found. Use the URL that sonde printed.");
  // It has lines of any file that the profile names, so no other origin may read it.
  if (is_get_request(request) && request.path.substr(prefix_.size()) == kSourcePagePath) {
    return page(true);
  }
  HttpResponse response = route(request);
  response.headers.emplace_back("Access-Control-Allow-Origin", "*");
  return response;
}

HttpResponse Routes::page(bool with_source) {
  const std::scoped_lock lock(page_mutex_);
  std::shared_ptr<const std::string>& text = pages_[with_source];
  try {
    if (!text) text = std::make_shared<std::string>(make_page_(with_source));
  } catch (const Error& error) {
    return text_response(500, fmt::format("sonde cannot make this page: {}", error.what()));
  }
  return {200, "text/html; charset=UTF-8", text};
}

HttpResponse Routes::route(const HttpRequest& request) {
  const std::string_view path = request.path.substr(prefix_.size());
  if (request.method == "OPTIONS") {
    return {.status = 204,
            .headers = {{"Access-Control-Allow-Methods", "GET, POST, OPTIONS"},
                        {"Access-Control-Allow-Headers", "*"},
                        {"Access-Control-Allow-Private-Network", "true"},
                        {"Access-Control-Max-Age", "86400"}}};
  }
  const bool is_get = is_get_request(request);
  if (is_get && path == kPagePath) return page(false);
  if (is_get && path == "/profile.json") {
    return {
        200, "application/json; charset=UTF-8", gzipped_profile_, {{"Content-Encoding", "gzip"}}};
  }
  if (request.method == "POST") {
    if (path == "/symbolicate/v5") return call_api(symbols_, &SymbolApi::symbolicate, request.body);
    if (path == "/source/v1") return call_api(symbols_, &SymbolApi::source, request.body);
    if (path == "/asm/v1") return call_api(symbols_, &SymbolApi::assembly, request.body);
  }
  return text_response(404, "Not found.");
}

}  // namespace sonde
