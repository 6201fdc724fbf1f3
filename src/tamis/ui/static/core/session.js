// Who has signed in. The credentials last as long as the browser's tab.

const KEY = "tamis.session";

export const session = () => JSON.parse(sessionStorage.getItem(KEY));

export const mustSignIn = () => document.documentElement.dataset.signIn === "on" && !session();

export function beginSession(user, authorization) {
  sessionStorage.setItem(KEY, JSON.stringify({ user, authorization }));
}

export function signOut() {
  sessionStorage.clear();
  location.reload();
}
