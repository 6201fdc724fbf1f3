// Generated logs of a web shop, and a dashboard of them. Loading them again replaces them with fresh ones.

import { call, contentOf, get, send } from "../core/api.js";
import { createDashboard, listDashboards } from "../dashboards/store.js";

const INDEX = "sample-logs";
const DOCUMENTS = 5000;
const WEEK = 7 * 86_400_000;
const TYPES = {
  "@timestamp": "date",
  message: "text",
  level: "keyword",
  service: "keyword",
  method: "keyword",
  path: "keyword",
  status: "integer",
  latency_ms: "float",
  bytes: "long",
  country: "keyword",
  client_ip: "ip",
};
const ROUTES = [
  ["catalog", "GET", "/products", 25],
  ["search", "GET", "/search", 60],
  ["cart", "POST", "/cart/items", 35],
  ["accounts", "POST", "/login", 90],
  ["checkout", "POST", "/orders", 180],
  ["payments", "POST", "/payments", 320],
];
const OUTCOMES = [
  [0.86, 200, "info", "completed"],
  [0.92, 404, "warn", "found nothing"],
  [0.96, 429, "warn", "was throttled"],
  [0.985, 500, "error", "failed: database connection refused"],
  [1, 504, "error", "failed: upstream timeout"],
];
const COUNTRIES = ["US", "DE", "FR", "IN", "BR", "JP", "GB", "NG", "CA", "AU"];
const DASHBOARD = {
  title: "Sample: web shop",
  panels: [
    { title: "Requests", type: "number", width: "third" },
    { title: "Requests by level", type: "bar", group: "time", by: "@timestamp", split: "level", width: "wide" },
    { type: "line", metric: "p95", of: "latency_ms", group: "time", by: "@timestamp", width: "wide" },
    { type: "pie", group: "values", by: "status", width: "third" },
    { type: "bar", group: "values", by: "country" },
    { type: "table", metric: "avg", of: "latency_ms", group: "values", by: "service" },
  ].map((panel) => ({ index: INDEX, time: "@timestamp", ...panel })),
};

/** The earlier items are the likelier. */
const pick = (items) => items[Math.floor(Math.random() ** 2 * items.length)];

/** Busier by day than by night. */
function someTime() {
  const time = new Date(Date.now() - Math.random() * WEEK);
  return Math.random() < 0.6 - 0.4 * Math.cos(((time.getHours() - 3) / 12) * Math.PI) ? time : someTime();
}

function entry() {
  const [service, method, path, usualLatency] = pick(ROUTES);
  const luck = Math.random();
  const [, status, level, outcome] = OUTCOMES.find(([share]) => luck < share);
  const latency = Math.round(usualLatency * (0.4 - Math.log(1 - Math.random())) * (status === 504 ? 8 : 1));
  return {
    "@timestamp": someTime(),
    message: `${method} ${path} ${outcome} after ${latency} ms`,
    level,
    service,
    method,
    path,
    status,
    latency_ms: latency,
    bytes: Math.round(200 + Math.random() ** 3 * 40_000),
    country: pick(COUNTRIES),
    client_ip: `203.0.113.${Math.floor(Math.random() * 255)}`,
  };
}

/** Returns the index's name. */
export async function loadSample() {
  const { indices } = await get(`/_resolve/index/${INDEX}*`);
  if (!indices.some(({ name }) => name === INDEX)) {
    const properties = Object.fromEntries(Object.entries(TYPES).map(([name, type]) => [name, { type }]));
    await call("PUT", `/${INDEX}`, { settings: { auto_expand_replicas: "0-1" }, mappings: { properties } });
  }
  const lines = Array.from({ length: DOCUMENTS }, (_, id) => `{"index":{"_id":"${id}"}}\n${JSON.stringify(entry())}\n`);
  const { items } = await contentOf(await send("POST", `/${INDEX}/_bulk?refresh=true`, { body: lines.join("") }));
  const failure = items.find(({ index }) => index.error);
  if (failure) throw new Error(failure.index.error.reason);
  if (!(await listDashboards()).some(({ title }) => title === DASHBOARD.title)) await createDashboard(DASHBOARD);
  return INDEX;
}
