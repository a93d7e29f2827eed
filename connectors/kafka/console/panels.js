import { CopiesPanel } from "./copies.js";

export default { mirror: CopiesPanel, kafka: CopiesPanel };
