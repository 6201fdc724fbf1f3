// What the browser keeps between visits.

export const recall = (name, store = localStorage) => JSON.parse(store.getItem(`tamis.${name}`));

export function remember(name, value, store = localStorage) {
  try {
    store.setItem(`tamis.${name}`, JSON.stringify(value));
  } catch {
    // The store is full, and nothing in it is worth stopping the user for.
  }
}
