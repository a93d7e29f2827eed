#pragma once

#include <vector>

#include "framework/host/datastream_index.h"
#include "weir/datastream.h"

// The host's own rules for a datastream, apart from its connector's. Each check throws InputError
// that names the field.
namespace weir {

// Required fields, the host's metadata keys, and that nothing in it is a secret.
void check_datastream(const Datastream& stream);

// That what it has changed of `before` in its addresses and its group has no invisible character,
// which would make a pattern match nothing or a group another one.
void check_visible(const Datastream& stream, const Datastream& before);

// That each serde it names is one of `serdes`, also in fields that its connector does not read.
void check_serdes(const Datastream& stream, const std::vector<std::string>& serdes);

// An update, with what it left out and the host or connector had filled in taken from `stored`.
[[nodiscard]] Datastream complete_update(Datastream update, const Datastream& stored);

// That an update changes only what may change.
void check_update(const Datastream& update, const Datastream& stored);

// That no other stream of its connector writes to the topic that the user named for it.
void check_destination_is_free(const Datastream& stream, DatastreamIndex& others);

}  // namespace weir
