// The canvas: its size, panning and zooming, and what is under the pointer.

import { d3, document } from "./page.js";
import { FONT, GAP, paint, ROW } from "./paint.js";

const MARGIN = 14;
const COLOURS = "paper panel ink quiet line accent wash good bad warn mark".split(" ");

export class Stage {
  x = MARGIN;
  y = MARGIN;
  kx = 1;
  ky = 1;
  found = new Set();
  #queued = false;

  constructor(canvas, tree) {
    Object.assign(this, { canvas, tree, selected: tree.root });
    const pen = canvas.getContext("2d");
    pen.font = `600 12px ${FONT}`;
    const names = tree.steps.slice(0, 500).map((item) => tree.name(item).slice(0, 60));
    const usual = d3.quantile(names, 0.9, (name) => pen.measureText(name).width) ?? 0;
    const guessed = tree.steps.some((item) => item.node && item.edge.layer !== "rules");
    this.column = GAP + Math.max(guessed ? 236 : 116, Math.min(260, usual + 30));
    this.zoom = d3.zoom().scaleExtent([1e-5, 2.5]).on("zoom", (event) => this.#moved(event));
    d3.select(canvas).call(this.zoom).on("dblclick.zoom", null);
    this.#measure();
    new globalThis.ResizeObserver(() => this.#measure()).observe(canvas);
    document.addEventListener("theme", () => this.#measure());
  }

  #measure() {
    const { canvas } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [this.width, this.height].map((n) =>
      n * globalThis.devicePixelRatio
    );
    canvas.getContext("2d").scale(globalThis.devicePixelRatio, globalThis.devicePixelRatio);
    const resolved = (name) => {
      canvas.style.color = `var(--${name})`;
      return [name, globalThis.getComputedStyle(canvas).color];
    };
    this.colours = Object.fromEntries(COLOURS.map(resolved));
    this.redraw();
  }

  /** A tree is far taller than wide, so from afar it shrinks in height alone. */
  #across(k) {
    const fitting = (this.width - 2 * MARGIN) / (this.tree.columns * this.column);
    return k >= 0.4 ? k : Math.max(k, Math.min(0.4, fitting));
  }

  #moved({ transform, sourceEvent }) {
    const [before, kx] = [this.transform ?? transform, this.#across(transform.k)];
    if (sourceEvent && transform.k === before.k) this.x += transform.x - before.x;
    else if (sourceEvent) {
      const pivot = (before.x * transform.k - transform.x * before.k) / (transform.k - before.k);
      this.x = pivot - (pivot - this.x) * kx / this.kx;
    }
    Object.assign(this, { transform, kx, ky: transform.k, y: transform.y });
    this.redraw();
  }

  #place(x, y, k) {
    this.x = x;
    d3.select(this.canvas).call(this.zoom.transform, d3.zoomIdentity.translate(x, y).scale(k));
  }

  redraw() {
    if (this.#queued) return;
    this.#queued = true;
    globalThis.requestAnimationFrame(() => {
      this.#queued = false;
      paint(this.canvas.getContext("2d"), this);
    });
  }

  /** All of the tree, but no smaller than `least`. */
  fit(least = 0) {
    const across = (this.width - 2 * MARGIN) / (this.tree.columns * this.column);
    const down = (this.height - 2 * MARGIN) / (this.tree.rows * ROW);
    this.#place(MARGIN, MARGIN, Math.max(least, Math.min(1, across, least ? 1 : down)));
  }

  /** Where the item's left end is on the canvas. */
  where(item) {
    const x = this.x + item.column * this.column * this.kx;
    return [x, this.y + (item.row + 0.5) * ROW * this.ky];
  }

  put(item, [x, y], k = this.ky) {
    this.#place(x - item.column * this.column * this.#across(k), y - (item.row + 0.5) * ROW * k, k);
  }

  zoomBy(factor) {
    const k = Math.max(1e-5, Math.min(2.5, this.ky * factor));
    this.put(this.selected, this.where(this.selected), k);
  }

  /** Moves no more than it must. */
  bring(item, k = this.ky) {
    const [x, y] = this.where(item);
    const right = this.width - MARGIN - this.column * this.#across(k);
    const within = (value, low, high) => Math.max(low, Math.min(high, value));
    const edge = MARGIN + ROW * k / 2;
    const near = y > -2 * edge && y < this.height + 2 * edge;
    const top = edge + item.row * ROW * k;
    const row = near ? within(y, edge, this.height - edge) : Math.min(top, this.height / 2);
    this.put(item, [within(x, MARGIN, right), row], k);
  }

  /** The item under the pointer, and whether the pointer is just beyond its end. */
  at(event) {
    const [x, y] = d3.pointer(event);
    const [column, row] = [(x - this.x) / this.kx / this.column, (y - this.y) / this.ky / ROW];
    const distance = (item) => Math.abs(item.row + 0.5 - row);
    const near = this.tree.placed.filter((item) =>
      item.column === Math.floor(column) && distance(item) <= Math.max(0.5, 3 / this.ky / ROW)
    );
    return [d3.least(near, distance), column % 1 > 1 - GAP / this.column];
  }
}
