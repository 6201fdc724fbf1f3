// Calls the node's REST API as the signed-in user.

import { parseJson, toJson } from "./json.js";
import { session, signOut } from "./session.js";

export const ROOT = new URL("..", location).href;

class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** A template tag that encodes what is put into it: path`/${index}/_search`. */
export function path(parts, ...values) {
  const odd = values.find((value) => /^\.{0,2}$/.test(value)); // a browser would resolve it, and call another address
  if (odd !== undefined) throw new Error(`[${odd}] is not a valid name`);
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** The response, whatever its status. */
export async function send(method, target, { body, type = "application/json", signal, authorization } = {}) {
  const headers = new Headers(body === undefined ? {} : { "content-type": type });
  authorization ??= session()?.authorization;
  if (authorization) headers.set("authorization", authorization);
  try {
    // With "omit", a 401 does not open the browser's own password box.
    return await fetch(ROOT + target.replace(/^\/+/, ""), { method, headers, body, signal, credentials: "omit" });
  } catch (error) {
    throw signal?.aborted ? error : new ApiError("The node does not answer. Is it running?", 0);
  }
}

/** The content of a successful response. */
export async function contentOf(response) {
  const text = await response.text();
  const isJson = response.headers.get("content-type")?.includes("json");
  if (response.ok) return parseJson(text);
  if (response.status === 401 && session()) signOut();
  const reason = isJson ? explain(parseJson(text).error) : "";
  throw new ApiError(reason || `The node answered ${response.status} ${response.statusText}`, response.status);
}

export async function call(method, target, content, signal) {
  return contentOf(await send(method, target, { body: content && toJson(content), signal }));
}

export const get = (target, signal) => call("GET", target, undefined, signal);

/** The rows of a `_cat` table, with sizes in bytes. */
export const cat = (target, signal) => get(`/_cat/${target}&format=json&bytes=b`, signal);

export async function search(index, request, signal) {
  return whole(await call("POST", path`/${index}/_search`, request, signal));
}

/** A part of the hits must not pass for all of them. */
export function whole(reply) {
  if (reply.timed_out) throw new Error("The search timed out.");
  if (reply._shards.failed) throw new Error(explain(reply._shards.failures?.[0].reason) || "A shard failed.");
  return reply;
}

function explain(error) {
  if (!error) return "";
  const cause = error.failed_shards?.[0]?.reason;
  if (cause) return explain(cause);
  const [reason, detail] = [error.reason ?? error.type, explain(error.caused_by)];
  return reason.includes(detail) ? reason : `${reason}: ${detail}`;
}
