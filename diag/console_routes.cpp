#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "diag/routes.h"
#include "framework/host/configured_plugins.h"
#include "framework/host/json.h"

namespace weir {

std::vector<EmbeddedFile> console_files();  // Those of diag/console/, from weir_embed_files.

namespace {

// Trusted Types make the browser refuse any text that a script tries to use as markup.
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

constexpr std::array<std::pair<std::string_view, const char*>, 6> kContentTypes{
    {{".html", "text/html; charset=utf-8"},
     {".js", "text/javascript; charset=utf-8"},
     {".css", "text/css; charset=utf-8"},
     {".json", "application/json"},
     {".svg", "image/svg+xml"},
     {".png", "image/png"}}};

const char* content_type(std::string_view name) {
  for (const auto& [ending, type] : kContentTypes) {
    if (name.ends_with(ending)) return type;
  }
  return "application/octet-stream";
}

Response file_reply(const std::vector<EmbeddedFile>& files, std::string_view name) {
  const auto file = std::ranges::find(files, name, &EmbeddedFile::name);
  if (file == files.end()) throw HttpError(404, no_such("console file", name, names_of(files)));
  return {.content_type = content_type(name),
          .headers = {{"Content-Security-Policy", kPolicy}},
          .body = std::string(file->content)};
}

Response shell_file(const Catalog& catalog, std::string_view name) {
  if (name != "parts.json") return file_reply(console_files(), name);
  return {.body = json_text(names_of(catalog.console()))};
}

Response part_file(const Catalog& catalog, const Request& request) {
  const auto& parts = catalog.console();
  const std::string& name = request.parameters.at("part");
  const auto part = std::ranges::find(parts, name, &ConsolePart::name);
  if (part == parts.end()) throw HttpError(404, no_such("console part", name, names_of(parts)));
  return file_reply(part->files, request.parameters.at("file"));
}

}  // namespace

void add_console_routes(std::vector<Route>& routes, const Catalog& catalog) {
  routes.push_back({.method = "GET",
                    .path = "/",
                    .help = "The console. The page needs no token, and asks for one if it must.",
                    .anonymous = true,
                    .handle = [&catalog](const Request&, const HostView&) {
                      return shell_file(catalog, "index.html");
                    }});
  routes.push_back({.method = "GET",
                    .path = "/console/{file}",
                    .help = "A script, style or image of the console.",
                    .anonymous = true,
                    .handle = [&catalog](const Request& request, const HostView&) {
                      return shell_file(catalog, request.parameters.at("file"));
                    }});
  routes.push_back({.method = "GET",
                    .path = "/console/{part}/{file}",
                    .help = "A file that a plugin adds to the console.",
                    .anonymous = true,
                    .handle = [&catalog](const Request& request, const HostView&) {
                      return part_file(catalog, request);
                    }});
}

}  // namespace weir
