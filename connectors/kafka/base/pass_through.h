#pragma once

#include <optional>
#include <span>

#include "connectors/kafka/producer/batch_sender.h"
#include "connectors/kafka/records/log_reader.h"

namespace weir::kafka {

// Whether a handler has sent the whole run as it was.
[[nodiscard]] bool is_untouched(std::span<const Record> sent, const Run& read);

// What the records that a handler sends keep of the run that it read. If it sent the whole batch
// untouched, the form has its compressed bytes, which the producer then passes on. Otherwise it has
// only the codec. There is none if a record asks for the present time, and so is no copy.
[[nodiscard]] std::optional<SourceForm> form_to_pass_on(std::span<const Record> sent,
                                                        const Run& read);

}  // namespace weir::kafka
