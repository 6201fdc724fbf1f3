// Whether a click or a drag is under way. Redrawing its element meanwhile would lose it.

let press = null;

function begin(event) {
  if (event.button === 0 && event.target.closest("button, a, .brushable")) press ??= Promise.withResolvers();
}

function end() {
  if (press) setTimeout(press.resolve); // after the click that follows
  press = null;
}

addEventListener("pointerdown", begin, { capture: true });
for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(type, end);

export const pressEnded = () => press?.promise;
