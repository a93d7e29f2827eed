#include "serde/codec/prometheus_text.h"
#include "serde/codec/serdes.h"

namespace weir::serde {
namespace {

class PrometheusSerde final : public DecodingSerde {
 public:
  Refusal decode(std::string_view bytes, std::int64_t record_time_ms,
                 const SampleSink& sink) const override {
    if (bytes.ends_with('\n')) bytes.remove_suffix(1);
    if (bytes.empty()) return "the record is empty";
    if (bytes.find('\n') == std::string_view::npos) {
      return parse_prometheus_line(bytes, record_time_ms, sink);
    }
    // A dry run comes first, so that a refused record yields no sample.
    auto error = parse_prometheus_text(bytes, record_time_ms, [](const Sample&) {});
    if (!error) error = parse_prometheus_text(bytes, record_time_ms, sink);
    return error ? Refusal(error->message()) : std::nullopt;
  }

  Refusal encode(const Sample& sample, std::string& out) const override {
    write_prometheus_line(sample, out);
    out.pop_back();  // kcat and Kafka's console consumer end each record with a line feed.
    return std::nullopt;
  }
};

}  // namespace

std::unique_ptr<SampleSerde> make_prometheus_serde() { return std::make_unique<PrometheusSerde>(); }

}  // namespace weir::serde
