// What every page has. Text reaches the document only as text nodes, never as markup.

export const { d3, document, Plot } = globalThis;
export const data = JSON.parse(document.getElementById("data").textContent);
export const byId = (id) => document.getElementById(id);

/** The text with control and direction characters spelt out. */
export function visible(text) {
  return String(text).replace(
    /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (c) => c < "\u0100" ? `\\x${hex(c).padStart(2, "0")}` : `\\u${hex(c)}`,
  );
}
const hex = (character) => character.charCodeAt(0).toString(16);

/** Children may be nested lists. False, null and undefined stand for nothing. */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child instanceof globalThis.Node) parent.append(child);
    else if (child !== false && child != null) parent.append(visible(child));
  }
  return parent;
}

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false) node.setAttribute(name, value);
  }
  return fill(node, children);
}

export const html = (tag, attributes, ...children) =>
  build(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const whole = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const figure = (number) => number == null ? "–" : String(+number.toPrecision(3));
export const percent = (share) => `${+(100 * share).toFixed(1)}%`;

/** Makes the button move the slider on, from its start if it is at its end. */
export function playable(button, slider, show) {
  let timer = null;
  const stop = () => {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  };
  const advance = (to) => {
    slider.value = to;
    show(+slider.value);
    if (slider.value === slider.max || !slider.checkVisibility()) stop();
  };
  button.addEventListener("click", () => {
    if (timer) return stop();
    button.textContent = "Pause";
    const stride = Math.ceil(slider.max / 200);
    const pause = Math.max(100, Math.min(700, 20000 / slider.max));
    timer = setInterval(() => advance(+slider.value + stride), pause);
    advance(slider.value === slider.max ? 0 : +slider.value + 1);
  });
  slider.addEventListener("input", () => {
    stop();
    show(+slider.value);
  });
  return stop;
}

const prefersDark = globalThis.matchMedia("(prefers-color-scheme: dark)");
const announceTheme = () => document.dispatchEvent(new Event("theme"));
prefersDark.addEventListener("change", announceTheme);
byId("theme").addEventListener("click", () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : prefersDark.matches;
  style.colorScheme = isDark ? "light" : "dark";
  announceTheme();
});
