// All that a plugin's panels may import. These names keep working; the other files may change.
export { get, post, subquery } from "./api.js";
export { confirm } from "./dialog.js";
export { h } from "./dom.js";
export * as format from "./format.js";
export { redraw } from "./signals.js";
export { PagedTable, table } from "./table.js";
export { badge, button, card, figures, notice, quiet } from "./widgets.js";
