// Builds elements. A string always becomes a text node: nothing in this app parses markup.

/** `h("a.brand", {href, onclick}, "text", [more])`. Children and attributes that are false or null are left out. */
export const h = (selector, ...rest) => build("http://www.w3.org/1999/xhtml", selector, rest);
export const svg = (selector, ...rest) => build("http://www.w3.org/2000/svg", selector, rest);

const isPresent = (value) => value !== false && value != null;
const nodes = (children) => children.flat(Infinity).filter(isPresent);

function build(namespace, selector, rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const child of nodes(rest)) element.append(child);
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (name === "value") element.value = value;
    else element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/** Replaces an element's children, keeping the keyboard's focus and how far tables are scrolled. */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const twins = () => [...element.querySelectorAll(focused.localName)].filter((one) => name(one) === name(focused));
  const place = element.contains(focused) ? twins().indexOf(focused) : -1;
  const scrollers = () => [...element.querySelectorAll(".scroller")];
  const offsets = scrollers().map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
  element.replaceChildren(...nodes(children));
  scrollers().forEach((scroller, each) => offsets[each]?.some(Boolean) && scroller.scrollTo(...offsets[each]));
  if (place >= 0) twins()[place]?.focus({ preventScroll: true });
}

const name = (element) => element.getAttribute("aria-label") ?? (element.name || element.textContent);

let ids = 0;
export const uniqueId = () => `id-${ids++}`;
