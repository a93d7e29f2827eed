// Each balancer's latest plan, fetched once and shared with its executor's panel.
import { get } from "../weir.js";
import { Cached } from "./cached.js";

const PLAN_TIMEOUT_MS = 120_000;
const plans = new Map();

export const route = (balancer, rest) => `balancer/${encodeURIComponent(balancer)}/${rest}`;

export function planOf(balancer) {
  if (!plans.has(balancer)) plans.set(balancer, new Cached());
  return plans.get(balancer);
}

export const forgetPlan = (balancer) => plans.delete(balancer);

// `wanted` has the plan's sequence and id; without it, any stored plan will do.
export function loadPlan(balancer, wanted) {
  return planOf(balancer).load(wanted ? `${wanted.sequence} ${wanted.id}` : "stored", async () => {
    const { plan, partitions } = await get(route(balancer, "plan"), PLAN_TIMEOUT_MS);
    if (wanted && plan.sequence < wanted.sequence) {
      throw new Error(`This host does not have plan ${wanted.sequence} yet.`);
    }
    // A plan of thousands of brokers leaves its detail out to fit into a record.
    return { brokers: [], goals: [], unmet: [], warnings: [], ...plan, entries: partitions };
  });
}

export const arriving = ({ replicas, from = [] }) => replicas.filter((id) => !from.includes(id));

export const leaving = ({ replicas, from = [] }) => from.filter((id) => !replicas.includes(id));
