// What the charts share. A series has a colour, and also a symbol and a dash of its own.

import { byId, d3, fill, html, Plot, svg, visible } from "./page.js";

const HUES = ["#2f7ed8", "#e0752d", "#159a74", "#c565a4", "#a88b00", "#7b8494", "#8a63d9"];
const SYMBOLS = ["circle", "square", "triangle", "diamond", "star", "cross"];
const DASHES = ["none", "7 3", "2 3", "9 3 2 3"];

/** Draws the legend, and returns each name's style. */
export function series(names) {
  const styles = new Map([...new Set(names)].map((name, at) => [name, {
    colour: HUES[at % HUES.length],
    symbol: SYMBOLS[at % SYMBOLS.length],
    dash: DASHES[at % DASHES.length],
  }]));
  const entries = [...styles].map(([name, { colour, symbol, dash }]) => {
    const shape = d3.symbol(d3[`symbol${symbol[0].toUpperCase()}${symbol.slice(1)}`], 60)();
    const line = { d: "M-18 0h36", stroke: colour, "stroke-width": 2, "stroke-dasharray": dash };
    const box = { width: 36, height: 16, viewBox: "-18 -8 36 16", "aria-hidden": true };
    const sample = svg("svg", box, svg("path", line), svg("path", { d: shape, fill: colour }));
    return html("li", {}, sample, name);
  });
  fill(byId("legend"), html("ul", { class: "legend" }, entries));
  return styles;
}

/** Each line is a style and its points: `x`, `y`, a `tip`, and perhaps `low` and `high`. */
export function chart(title, lines, { x, y, r = 4 }) {
  const marks = lines.map(([{ colour, symbol, dash }, points]) => [
    Plot.ruleX(points, { x: "x", y1: "low", y2: "high", stroke: colour, strokeOpacity: 0.6 }),
    Plot.line(points, { x: "x", y: "y", stroke: colour, strokeDasharray: dash }),
    Plot.dot(points, { x: "x", y: "y", fill: colour, symbol, r }),
  ]);
  const all = lines.flatMap(([, points]) => points);
  const plot = Plot.plot({
    width: 560,
    height: 290,
    marginLeft: 56,
    marginTop: 14,
    marginBottom: 42,
    style: { fontSize: "12px", background: "none" },
    ariaLabel: title,
    x: { inset: 10, labelAnchor: "center", labelArrow: false, ...x },
    y: { grid: true, label: null, ...y },
    marks: [marks, Plot.tip(all, Plot.pointer({ x: "x", y: "y", title: (p) => visible(p.tip) }))],
  });
  return html("figure", {}, html("figcaption", {}, title), plot);
}

export const SHARE = { domain: [0, 1], tickFormat: ".0%", ticks: 5 };
