// States as pictures: towers of blocks, and grids.

import { html, svg } from "./page.js";

const CELL = 24;
const MOST_CELLS = 2500;

function tile(kind, x, y, width, text) {
  const box = { x: x + 1, y: y + 1, width: width - 2, height: CELL - 2, rx: 3 };
  const label = text && svg("text", { x: x + width / 2, y: y + CELL / 2 }, text);
  return svg("g", { class: kind }, svg("rect", box), label);
}

function drawing(width, height, label, parts) {
  const size = { width, height, viewBox: `0 0 ${width} ${height}` };
  return svg("svg", { class: "picture", role: "img", "aria-label": label, ...size }, parts);
}

/** Where each block is. Null if the facts make no towers, as a model's prediction may not. */
function towersOf(facts) {
  const [above, bases, held, named] = [new Map(), [], [], new Set()];
  for (const fact of facts) {
    const [name, block, below] = fact.slice(1, -1).split(" ");
    if (name === "on" && above.has(below)) return null;
    if (name === "on") above.set(below, block);
    else if (name === "ontable" || name === "on-table") bases.push(block);
    else if (name === "holding") held.push(block);
    else if (name !== "clear") continue;
    named.add(block);
  }
  const placed = bases.length + above.size + held.length;
  if (placed !== named.size || held.length > 1) return null;
  const towers = bases.map((base) => {
    const tower = [base];
    while (above.has(tower.at(-1))) tower.push(above.get(tower.at(-1)));
    return tower;
  });
  const standing = towers.flat().length + held.length;
  return standing === placed && placed
    ? { towers, held: held[0], blocks: [...named].sort() }
    : null;
}

/** A tower stands in the column of its lowest block, so that it stays put from step to step. */
export function blocksPicture(facts, moved) {
  const found = towersOf(facts);
  if (!found) return null;
  const { towers, held, blocks } = found;
  const width = Math.max(CELL, 10 + 8 * Math.max(...blocks.map((block) => block.length)));
  const column = (block) => 4 + blocks.indexOf(block) * (width + 4);
  const across = blocks.length * (width + 4) + 4;
  const floor = CELL * (Math.max(Math.min(blocks.length, 4), ...towers.map((t) => t.length)) + 0.6);
  const block = (name, x, y) => tile(moved.has(name) ? "actor" : "block", x, y, width, name);
  const hand = held ? column(held) : (across - width) / 2;
  const words = [...towers.map((tower) => tower.join(" under ")), held && `${held} in the hand`];
  return drawing(across, floor + 3, words.filter(Boolean).join("; "), [
    svg("path", { d: `M0 ${floor + 1}h${across}` }),
    svg("path", { d: `M${hand - 1} 12V5h${width + 2}v7M${hand + width / 2} 0v5` }),
    held && block(held, hand, 6),
    towers.map((tower) =>
      tower.map((b, up) => block(b, column(tower[0]), floor - CELL * (up + 1)))
    ),
  ]);
}

function kindOf(word = "") {
  if (["wall", "floor", "road"].includes(word)) return word;
  if (["target", "goal", "destination", "stand"].includes(word)) return "place";
  return /^(player|taxi|agent|robot)/.test(word) ? "actor" : "piece";
}

/** Rows of characters. Without a legend, or past a size, they are shown as they are. */
export function gridPicture(rows, legend) {
  const cells = rows.map((row) => [...row]);
  const across = Math.max(0, ...cells.map((row) => row.length));
  if (!Object.keys(legend ?? {}).length || across * rows.length > MOST_CELLS) {
    return html("pre", {}, rows.join("\n"));
  }
  // A column of nothing but walls and roads, between others, is a row of borders, as in Taxi.
  const isBorder = (x) => cells.every((row) => ["|", ":"].includes(row[x]));
  const lefts = [0];
  for (let x = 0; x < across; x++) lefts.push(lefts[x] + (isBorder(x) ? 6 : CELL));
  const tiles = cells.map((row, y) =>
    row.map((mark, x) => {
      const kind = kindOf(legend[mark] ?? (mark === " " ? "floor" : ""));
      const text = ["actor", "piece", "place"].includes(kind) && mark;
      return tile(kind, lefts[x], y * CELL, lefts[x + 1] - lefts[x], text);
    })
  );
  return drawing(lefts[across], rows.length * CELL, rows.join("\n"), tiles);
}

export function gridKey(legend) {
  const marks = Object.entries(legend ?? {}).filter(([, word]) => kindOf(word) !== word);
  const sample = (mark, word) => drawing(CELL, CELL, mark, tile(kindOf(word), 0, 0, CELL, mark));
  const entries = marks.map(([mark, word]) => html("li", {}, sample(mark, word), word));
  return html("ul", { class: "legend" }, entries);
}
