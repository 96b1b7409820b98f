#pragma once

#include <mutex>

#include "serve/http.h"
#include "serve/symbol_api.h"

namespace sonde {

// What the server answers. Any web page can send requests to a loopback port, so everything lies
// under a path that cannot be guessed, and only there may other origins read the answers.
class Routes {
 public:
  // Returns the HTML report, or throws. Called on the first request for the page.
  using PageMaker = std::function<std::string(bool with_source)>;
  static constexpr std::string_view kPagePath = "/report.html";
  static constexpr std::string_view kSourcePagePath = "/report-with-source.html";

  // A request must name one of `hosts`, unless that is empty.
  Routes(std::string gzipped_profile, PageMaker make_page, SymbolApi& symbols,
         std::vector<std::string> hosts);

  // "/" and the token.
  const std::string& prefix() const { return prefix_; }

  // The two parts of an HttpHandler.
  bool admits(const HttpRequest& request) const;
  HttpResponse respond(const HttpRequest& request);

 private:
  bool is_known_host(std::string_view host) const;
  HttpResponse route(const HttpRequest& request);
  HttpResponse page(bool with_source);

  std::string prefix_;
  std::shared_ptr<const std::string> gzipped_profile_;
  PageMaker make_page_;
  std::mutex page_mutex_;
  std::array<std::shared_ptr<const std::string>, 2> pages_;  // without source code, and with it
  SymbolApi& symbols_;
  std::vector<std::string> hosts_;
};

}  // namespace sonde
