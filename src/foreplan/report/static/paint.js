// Drawing a tree. Only what is in view is drawn, and from afar only one mark in two pixel rows.

import { figure, percent, visible, whole } from "./page.js";
import { MARKS } from "./tree.js";

export const ROW = 46;
export const GAP = 34;
export const HEIGHT = 36;
const LEGIBLE = 0.4;
const FAINT = 0.25;
const MOST_LINKS = 400;
export const FONT = 'system-ui, "Segoe UI", Roboto, "Liberation Sans", sans-serif';

function shortened(pen, text, room) {
  let kept = [...visible(text).replace(/\s+/g, " ").slice(0, 80)];
  if (pen.measureText(kept.join("")).width <= room) return kept.join("");
  while (kept.length && pen.measureText(`${kept.join("")}…`).width > room) kept = kept.slice(0, -2);
  return `${kept.join("")}…`;
}

function caption(tree, item) {
  const { edge, node } = item;
  if (!edge) return "";
  const reward = edge.reward != null && `reward ${figure(edge.reward)}`;
  if (!tree.isTried(item)) return ["untried", !edge.tried && reward].filter(Boolean).join(" · ");
  if (!node || (item.again && !item.visits)) return tree.marks(item).join(" · ");
  const parts = [
    item.folded && item.size > 0 && `+${whole(item.size)} folded`,
    node.answer != null && `→ ${node.answer}`,
    item.visits ? `${item.visits}× · value ${figure(item.value)}` : reward,
    edge.layer !== "rules" && `${edge.layer} ${percent(edge.confidence)}`,
  ].filter(Boolean);
  return (parts.length ? parts : tree.marks(item)).join(" · ");
}

/** `view` has the tree, its place and scale, the colours, and what is selected and found. */
export function paint(pen, view) {
  const { tree, colours, width, height, kx, ky } = view;
  const across = view.column * kx;
  const [boxWidth, boxHeight] = [(view.column - GAP) * kx, HEIGHT * ky];
  const left = (item) => view.x + item.column * across;
  const middle = (item) => view.y + (item.row + 0.5) * ROW * ky;
  const inView = (item, y = middle(item)) =>
    y > -ROW * ky && y < height + ROW * ky && left(item) < width + across && left(item) > -across;
  const isChosen = (item) => item.chosen && tree.isLast && tree.path.length > 1;
  const accent = (item) => item.active ? colours.warn : isChosen(item) ? colours.accent : null;
  const fade = (item) => pen.globalAlpha = tree.isListed(item) ? 1 : FAINT;

  /** A step to a state that is drawn elsewhere. It sags, to clear the boxes in between. */
  function link(item, colour) {
    const [from, to] = [item.parent, tree.homes[item.edge.target]];
    if (from.row < 0 || to.row < 0 || !tree.isTried(item)) return false;
    if (!inView(from) && !inView(to)) return false;
    const [x0, x1] = [left(from) + 0.4 * boxWidth, left(to) + 0.6 * boxWidth];
    const side = middle(to) > middle(from) + boxHeight ? -1 : 1;
    const [y0, y1] = [middle(from) + boxHeight / 2, middle(to) + side * boxHeight / 2];
    pen.strokeStyle = pen.fillStyle = colour;
    pen.setLineDash([5, 3]);
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.bezierCurveTo(x0, y0 + 0.6 * boxHeight, x1, y1 + side * 0.6 * boxHeight, x1, y1);
    pen.stroke();
    pen.setLineDash([]);
    pen.fill(new globalThis.Path2D(`M${x1} ${y1}l-4 ${7 * side}h8z`));
    return true;
  }

  function branch(item, x, y, colour = accent(item)) {
    const thickness = colour ? 3 : 1;
    pen.fillStyle = colour ?? colours.line;
    pen.fillRect(x, Math.round(y) - (thickness - 1) / 2, GAP * kx / 2, thickness);
  }

  /** From the item to these of its children, all but the last short stretch to each. */
  function trunk(item, first, last, colour) {
    const ends = [middle(item), middle(first), middle(last)];
    const [top, bottom] = [Math.max(Math.min(...ends), 0), Math.min(Math.max(...ends), height)];
    if (bottom < top) return;
    fade(first);
    branch(item, left(item) + boxWidth, ends[0], colour);
    pen.fillRect(Math.round(left(last) - GAP * kx / 2), top, colour ? 3 : 1, bottom - top);
  }

  function box(item, y) {
    const [wide, tried, marks] = [view.column - GAP, tree.isTried(item), tree.marks(item)];
    const failed = tried && item.edge && (!item.node || item.node.dead_end);
    pen.save();
    pen.translate(left(item), y);
    pen.scale(ky, ky);
    pen.beginPath();
    pen.roundRect(0, -HEIGHT / 2, wide, HEIGHT, 7);
    const own = isChosen(item)
      ? colours.wash
      : tried && !item.again
      ? colours.panel
      : colours.paper;
    pen.fillStyle = view.found.has(item) ? colours.mark : own;
    pen.fill();
    pen.setLineDash(tried ? [] : [4, 3]);
    pen.lineWidth = accent(item) ? 2.5 : 1;
    pen.strokeStyle = accent(item) ?? (failed ? colours.bad : colours.line);
    pen.stroke();
    if (tree.isListed(item)) {
      const signs = tried ? marks.map((mark) => MARKS[mark]).join("") : "";
      const below = caption(tree, item);
      pen.font = `600 12px ${FONT}`;
      item.label ??= shortened(pen, tree.name(item), wide - 16 - 12 * marks.length);
      pen.fillStyle = tried && !item.again ? colours.ink : colours.quiet;
      pen.fillText(item.label, 8, below ? -3 : 4);
      if (view.found.has(item)) {
        pen.fillRect(8, below ? 0 : 7, pen.measureText(item.label).width, 1);
      }
      pen.fillStyle = failed || item.spoilt
        ? colours.bad
        : item.again
        ? colours.quiet
        : colours.good;
      pen.fillText(signs, wide - 6 - pen.measureText(signs).width, below ? -3 : 4);
      pen.font = `11px ${FONT}`;
      pen.fillStyle = colours.quiet;
      pen.fillText(shortened(pen, below, wide - 12), 8, 12);
      if (item.folded && item.foldable) pen.fillText("▶", wide + 2, 4);
    }
    pen.restore();
  }

  function speck(item, y) {
    const special = item.node?.goal ? colours.good : item.node?.dead_end ? colours.bad : null;
    pen.fillStyle = view.found.has(item) ? colours.warn : accent(item) ?? special ?? colours.line;
    const thickness = Math.max(boxHeight, accent(item) || special || view.found.has(item) ? 3 : 1);
    const reach = item.parent && ky < LEGIBLE / 4 ? GAP * kx / 2 : 0;
    const [x, top] = [Math.round(left(item) - reach), Math.round(y - thickness / 2)];
    pen.fillRect(x, top, Math.ceil(boxWidth + reach), Math.round(thickness));
  }

  pen.clearRect(0, 0, width, height);
  const links = tree.show.merged ? tree.links : [];
  let room = ky >= LEGIBLE ? MOST_LINKS : 0;
  for (const item of room ? links : []) if (link(item, colours.line) && !--room) break;
  const [drawnAt, onTop] = [[], []];
  for (const item of tree.placed) {
    const y = middle(item);
    const [first, last] = [item.open[0], item.open.at(-1)];
    const span = first ? (last.row - first.row) * ROW * ky : -1;
    if (span > 3 || (first && ky >= LEGIBLE / 4)) trunk(item, first, last, null);
    const stands = accent(item);
    if (stands && item.parent) onTop.push(item);
    if (!inView(item, y)) continue;
    const plain = !stands && !view.found.has(item) && !item.node?.goal;
    const band = 2 * Math.round(y / 2) + plain;
    if (drawnAt[item.column] === band) continue;
    drawnAt[item.column] = band;
    fade(item);
    if (ky < LEGIBLE) speck(item, y);
    else box(item, y);
    if (item.parent && ky >= LEGIBLE / 4) branch(item, left(item) - GAP * kx / 2, y);
  }
  pen.globalAlpha = 1;
  for (const item of onTop) {
    trunk(item.parent, item, item, accent(item));
    if (ky < LEGIBLE) speck(item, middle(item));
  }
  for (const item of links) {
    const ends = [item.parent, tree.homes[item.edge.target]];
    if (ends.includes(view.selected)) link(item, colours.ink);
  }
  if (view.selected.row >= 0) {
    const [x, y] = [left(view.selected), middle(view.selected) - boxHeight / 2];
    pen.lineWidth = 2;
    pen.strokeStyle = colours.ink;
    pen.beginPath();
    pen.roundRect(x - 4, y - 4, boxWidth + 8, boxHeight + 8, 10 * ky);
    pen.stroke();
    pen.lineWidth = 1;
  }
}
