#pragma once

#include "serve/http.h"
#include "serve/symbol_api.h"

namespace sonde {

// What the server answers. Any web page can send requests to a loopback port, so everything lies
// under a path that cannot be guessed, and only there may other origins read the answers.
class Routes final : public HttpHandler {
 public:
  // A request must name one of `hosts`, unless that is empty.
  Routes(std::string gzipped_profile, SymbolApi& symbols, std::vector<std::string> hosts);

  // "/" and the token.
  const std::string& prefix() const { return prefix_; }

  bool admits(const HttpRequest& request) const override;
  HttpResponse respond(const HttpRequest& request) override;

 private:
  bool is_known_host(std::string_view host) const;
  HttpResponse route(const HttpRequest& request);

  std::string prefix_;
  std::shared_ptr<const std::string> gzipped_profile_;
  SymbolApi& symbols_;
  std::vector<std::string> hosts_;
};

}  // namespace sonde
