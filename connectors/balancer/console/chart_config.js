// What Chart.js is told: pairs of bars for a few brokers, and an outline and dots for many.
import { format } from "../weir.js";
import { conditionsOf } from "./measures.js";

const MOST_BARS = 48;
const DASHES = [4, 4];

const brief = (figure) => figure.replace(/\.0+(?!\d)/, "");

// Places the brokers along an axis, rack by rack, with a gap between racks. Where ids would be too
// many to read, the fullest come first.
function arrange(brokers, measure, dense) {
  const byRack = new Map();
  for (const broker of brokers) {
    const rack = broker.rack ?? "";
    if (!byRack.has(rack)) byRack.set(rack, []);
    byRack.get(rack).push(broker);
  }
  const load = (broker) => dense ? measure.of(broker, "before") : 0;
  const gap = dense ? Math.ceil(brokers.length / 25 / byRack.size) : 0.6;
  let x = 0;
  return [...byRack.keys()].sort(new Intl.Collator("en", { numeric: true }).compare).map((name) => {
    const members = byRack.get(name).sort((a, b) => load(b) - load(a) || a.id - b.id);
    const places = members.map((broker, at) => ({ x: x + at, broker }));
    const middle = x + (members.length - 1) / 2;
    x += members.length + gap;
    return { name: name || "no rack", middle, places };
  });
}

function datasets(plan, measure, racks, dense, colour) {
  const points = (when) =>
    racks.flatMap(({ places }) => [
      ...places.map(({ x, broker }) => ({ x, y: measure.of(broker, when), broker })),
      ...dense ? [{ x: places.at(-1).x + 0.5, y: null }] : [], // Breaks the outline.
    ]);
  const series = (label, when, paint, many) => ({
    label,
    data: points(when),
    backgroundColor: paint,
    borderColor: paint,
    ...dense
      ? { type: "line", pointHoverRadius: 4, borderWidth: 0, ...many }
      : { borderRadius: 3, maxBarThickness: 44, categoryPercentage: 0.74, barPercentage: 0.94 },
  });
  const outline = { fill: "origin", stepped: "middle", pointRadius: 0, order: 2 };
  if (plan.entries.length === 0) return [series("Now", "before", colour("accent"), outline)];
  return [
    series("Before", "before", colour("faded"), outline),
    series("After", "after", colour("accent"), { showLine: false, pointRadius: 1.75, order: 1 }),
  ];
}

// Bytes get round binary steps, which Chart.js would not choose.
function valueAxis(measure, highest, colour) {
  const ticks = { callback: (value) => brief(measure.show(value)), maxTicksLimit: 7, padding: 8 };
  if (measure.unit === "count") ticks.precision = 0;
  if (measure.unit === "bytes") {
    ticks.stepSize = 2 ** Math.ceil(Math.log2(Math.max(1, highest / 5)));
  }
  return {
    beginAtZero: true,
    ticks: { ...ticks, color: colour("muted") },
    grid: { color: colour("line"), drawBorder: false, drawTicks: false },
  };
}

// An axis that has just these labels, each [position, text].
function labelAxis(labels, extent, ticks) {
  const texts = new Map(labels);
  return {
    type: "linear",
    position: "bottom",
    offset: false,
    ...extent,
    grid: { display: false, drawBorder: false, drawTicks: false, offset: false },
    afterBuildTicks: (axis) => axis.ticks = labels.map(([value]) => ({ value })),
    ticks: { callback: (value) => texts.get(value), maxRotation: 0, padding: 4, ...ticks },
  };
}

// Draws the plan's disk limit across the chart.
function limitLine(limit, colour) {
  return {
    id: "limit",
    afterDatasetsDraw({ ctx, chartArea: { left, right }, scales: { y } }) {
      const at = y.getPixelForValue(limit);
      ctx.save();
      ctx.strokeStyle = colour("bad");
      ctx.setLineDash(DASHES);
      ctx.stroke(new Path2D(`M${left} ${at}H${right}`));
      ctx.restore();
    },
  };
}

function legend(series, limit, colour) {
  const common = { fontColor: colour("text"), lineWidth: 0, pointStyle: "rectRounded" };
  const items = series.map(({ label, backgroundColor }) => ({
    ...common,
    text: label,
    fillStyle: backgroundColor,
    strokeStyle: backgroundColor,
  }));
  if (limit) {
    items.push({
      ...common,
      text: limit,
      pointStyle: "line",
      lineWidth: 1.5,
      lineDash: DASHES,
      strokeStyle: colour("bad"),
    });
  }
  const labels = {
    usePointStyle: true,
    boxHeight: 9,
    padding: 14,
    color: colour("text"),
    generateLabels: () => items,
  };
  return { align: "end", onClick: null, labels };
}

function tooltip(plan, measure) {
  const title = ({ id, rack }, conditions) => [`Broker ${id}`, rack, ...conditions].filter(Boolean);
  return {
    filter: ({ raw }) => raw.y !== null,
    itemSort: (a, b) => a.datasetIndex - b.datasetIndex,
    callbacks: {
      title: ([item]) =>
        item && title(item.raw.broker, conditionsOf(plan, item.raw.broker)).join(" · "),
      label: ({ dataset, raw }) => ` ${dataset.label}: ${measure.show(raw.y)}`,
    },
  };
}

export function chartConfig(plan, measure) {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`).trim();
  globalThis.Chart.defaults.font.family = style.fontFamily;

  const dense = plan.brokers.length > MOST_BARS;
  const racks = arrange(plan.brokers, measure, dense);
  const places = racks.flatMap((rack) => rack.places);
  const series = datasets(plan, measure, racks, dense, colour);
  const highest = Math.max(...series.flatMap(({ data }) => data.map(({ y }) => y)));
  const extent = { min: -0.6, max: places.at(-1).x + 0.6 };
  const ids = places.map(({ x, broker }) => [x, [`${broker.id}`, ...conditionsOf(plan, broker)]]);
  const names = racks.map(({ middle, name, places: { length } }) => [
    middle,
    dense ? [name, format.count(length, "broker")] : name,
  ]);
  const { maxDisk } = plan.options;
  const limit = measure.unit === "share" && highest > maxDisk / 2 &&
    `Limit, ${brief(measure.show(maxDisk))}`;
  return {
    type: "bar",
    data: { datasets: series },
    plugins: limit ? [limitLine(maxDisk, colour)] : [],
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      plugins: { legend: legend(series, limit, colour), tooltip: tooltip(plan, measure) },
      scales: {
        x: { ...labelAxis(dense ? [] : ids, extent, { color: colour("muted") }), display: !dense },
        rack: labelAxis(names, extent, { color: colour("text"), font: { weight: "600" } }),
        y: { ...valueAxis(measure, highest, colour), suggestedMax: limit ? maxDisk : 0 },
      },
    },
  };
}
