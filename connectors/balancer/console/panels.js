import { BalancerPanel } from "./balancer.js";
import { ExecutorPanel } from "./executor.js";
import { MonitorPanel } from "./monitor.js";

// Executors come first, because they may be waiting for the reader.
export default { executor: ExecutorPanel, monitor: MonitorPanel, balancer: BalancerPanel };
