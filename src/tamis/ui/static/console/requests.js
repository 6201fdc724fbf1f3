// Requests as Elasticsearch's docs write them: a line with the method and the path, and then a body.

const START = /^[ \t]*(GET|POST|PUT|DELETE|HEAD)[ \t]+(\S.*?)\s*$/i;
const TRIPLE_QUOTED = /"""([^]*?)"""/;
const STRING = /"(?:[^"\\\n]|\\.)*"/;
const COMMENT = /(?:#|\/\/).*|\/\*[^]*?\*\//;
const LEXEME = new RegExp([TRIPLE_QUOTED, STRING, COMMENT, /\S/].map(({ source }) => source).join("|"), "g");
const LINES_BODY = /(^|\/)_(bulk|msearch)(\/template)?(\?|$)/;
const POSTABLE_READ = /^\/([^/?]+\/)?_(search|msearch|count|mget|analyze|field_caps|rank_eval)(\/template)?(\?|$)/;

/** Each request with the offsets at which its text starts and ends. */
export function findRequests(text) {
  const requests = [];
  let [offset, isQuoted] = [0, false];
  for (const line of text.split("\n")) {
    const [, method, target] = (!isQuoted && line.match(START)) || [];
    if (method)
      requests.push({ method: method.toUpperCase(), target: target.replace(/^\/*/, "/"), lines: [], start: offset });
    else requests.at(-1)?.lines.push(line);
    if (line.split('"""').length % 2 === 0) isQuoted = !isQuoted;
    offset += line.length + 1;
    if (requests.length) requests.at(-1).end = offset - 1;
  }
  return requests.map(({ lines, ...request }) => ({ ...request, body: bodyOf(lines.join("\n"), request.target) }));
}

/** Drops comments and makes strings of triple quotes. Numbers and faults stay as they are, for the node to judge. */
function bodyOf(text, target) {
  const isLines = LINES_BODY.test(target);
  let depth = 0;
  const flattened = isLines ? (each) => each.replace(/\s*\n\s*/g, " ") : (each) => each;
  const json = text.replace(LEXEME, (lexeme, raw) => {
    if (raw !== undefined) return JSON.stringify(raw);
    if (/^(#|\/\/|\/\*)/.test(lexeme)) return "";
    if (lexeme === "{") depth++;
    return isLines && lexeme === "}" && --depth === 0 ? "}\0" : lexeme;
  });
  const documents = json
    .split("\0")
    .map((each) => flattened(each.trim()))
    .filter(Boolean);
  return documents.length ? documents.join("\n") + (isLines ? "\n" : "") : undefined;
}

/** A browser cannot send a GET with a body. Turning any into a POST might write, so the others carry it in the URL. */
export function forBrowser({ method, target, body }) {
  const params = new URLSearchParams(/[?&]pretty\b/.test(target) ? {} : { pretty: true });
  if (body !== undefined && ["GET", "HEAD"].includes(method)) {
    if (POSTABLE_READ.test(target)) {
      method = "POST";
    } else {
      params.set("source", body);
      params.set("source_content_type", "application/json");
      body = undefined;
    }
  }
  return { method, target: `${target.replaceAll("#", "%23")}${target.includes("?") ? "&" : "?"}${params}`, body };
}

const shellWord = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** With a user's name but never a secret: curl asks for the password. */
export function asCurl({ method, target, body }, root, user) {
  const url = new URL(root + target.slice(1).replaceAll("#", "%23")).href;
  return [
    method === "HEAD" ? "curl -g -I" : `curl -g -X ${method}`,
    user && `-u ${shellWord(user)}`,
    shellWord(url),
    body && `-H 'Content-Type: application/json' --data-raw ${shellWord(body)}`,
  ]
    .filter(Boolean)
    .join(" ");
}
