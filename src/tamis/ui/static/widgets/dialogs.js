// Dialogs and passing messages.

import { fill, h } from "../core/dom.js";
import { button, form, iconButton, submitButton } from "./controls.js";
import { errorState } from "./states.js";

const TOAST_MILLISECONDS = 4000;

export function openDialog(title, ...content) {
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("h2", title),
    content,
    iconButton("close", "Close", () => dialog.close()),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A form that stays open, and shows the reason, if `act(values)` fails. */
export function ask({ title, content, verb, kind, act }) {
  const problem = h("div");
  const submit = submitButton(verb, kind);
  const onSubmit = async (values) => {
    submit.disabled = true;
    try {
      await act(values);
      dialog.close();
    } catch (error) {
      fill(problem, errorState(error));
    } finally {
      submit.disabled = false;
    }
  };
  const actions = h(
    "div.actions",
    button("Cancel", () => dialog.close()),
    submit,
  );
  const dialog = openDialog(title, form(onSubmit, content, problem, actions));
  return dialog;
}

export function toast(message) {
  const element = h("div.toast", { role: "status" }, message);
  document.body.append(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}

/** For an action with no place of its own on the screen in which to show a failure. */
export async function attempt(action) {
  try {
    await action();
  } catch (error) {
    if (error.name !== "AbortError") openDialog("That did not work", errorState(error));
  }
}
