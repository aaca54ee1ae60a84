#pragma once

namespace tutti {

// Where a message goes.
enum MessageScope { inside_node, between_nodes, scopes };

}  // namespace tutti
