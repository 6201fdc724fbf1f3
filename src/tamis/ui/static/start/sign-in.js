// The form that stands before everything on a node with sign-in.

import { contentOf, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { beginSession } from "../core/session.js";
import { form, input, labelled, submitButton } from "../widgets/controls.js";
import { logo } from "../widgets/icons.js";
import { errorState } from "../widgets/states.js";

const base64 = (text) => btoa(String.fromCodePoint(...new TextEncoder().encode(text)));

export function signInForm(onSignedIn) {
  const problem = h("div");
  async function signIn({ user, secret }) {
    try {
      const authorization = user ? `Basic ${base64(`${user}:${secret}`)}` : `ApiKey ${encodeURI(secret.trim())}`;
      const { username } = await contentOf(await send("GET", "/_security/_authenticate", { authorization }));
      beginSession(username, authorization);
      onSignedIn();
    } catch (error) {
      fill(problem, errorState(error));
    }
  }
  const secret = input({ name: "secret", type: "password", autocomplete: "current-password", required: true });
  const fields = form(
    signIn,
    labelled("User", input({ name: "user", autocomplete: "username", autofocus: true })),
    labelled("Password", secret, "Or leave the user empty, and give an encoded API key."),
    problem,
    submitButton("Sign in"),
  );
  return h("main.sign-in", h("div.card", h("h1.brand", logo(), "Sign in to Tamis"), fields));
}
