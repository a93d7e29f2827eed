#include "connectors/kafka/protocol/transaction_requests.h"
#include "tests/fuzz/fuzz.h"

namespace weir::kafka {

WEIR_FUZZ(record_batches, "records/*.log") {
  // With checksums, hardly any change would get as far as the records.
  LogReader reader({.check_crcs = false, .expanded_bytes = 1 << 20, .whole_bytes = 4096});
  reader.open({.from = 1, .bytes = data, .aborted = {{-1, 30}}});
  std::int64_t last = 0;
  try {
    while (const Run* run = reader.next()) {
      Buffer copy;
      for (const Record& record : run->records) {
        fuzz::check(record.offset > last, "offsets rise");
        last = record.offset;
        write_record(record, 0, record.timestamp_ms, copy);
      }
    }
  } catch (const BadBatch&) {
    return;
  }
}

// As for kafka_reply: the API key and the version, two bytes each, and then the frame.
WEIR_FUZZ(traffic_reply, "records/*.bin") {
  const auto read = [&](const wire::Request& request, auto decode) {
    if (data.size() < 4 || data[1] != request.api.key) return;
    wire::Reader in(request.api, data[3], data.substr(4));
    (void)decode(in);
  };
  try {
    read(wire::fetch({}, {}), wire::read_fetch);
    read(wire::produce({}, {}), wire::read_produce);
    read(wire::find_offsets({}), wire::read_found_offsets);
    read(wire::new_producer_id(), wire::read_producer_id);
    read(wire::try_topic({}, {}), wire::read_tried_topic);
    read(wire::add_to_transaction("", {}, {}), wire::read_added_to_transaction);
    read(wire::end_transaction("", {}, {}), wire::read_ended_transaction);
  } catch (const wire::MalformedReply&) {
    return;
  }
}

}  // namespace weir::kafka
