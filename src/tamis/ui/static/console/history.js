// The console's text and past requests. With sign-in they end with the session, so the next user does not see them.

import { session } from "../core/session.js";
import { recall, remember } from "../core/storage.js";

const KEPT = 50;
const LONGEST = 20_000;
const SECRET = /_security|password|secret|api_key|access_key/i;

const store = () => (session() ? sessionStorage : localStorage);

export const pastRequests = () => recall("history", store()) ?? [];

export function notePast(text) {
  if (text.length > LONGEST || SECRET.test(text)) return;
  remember("history", [text, ...pastRequests().filter((other) => other !== text)].slice(0, KEPT), store());
}

export const forgetPast = () => remember("history", [], store());

export const draft = () => recall("draft", store());

export function keepDraft(text) {
  if (!SECRET.test(text)) remember("draft", text, store());
}
