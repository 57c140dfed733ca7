// The controls around a search: the path, finding, folding, the keys and the replay.

import { detailsOf } from "./details.js";
import { byId, counted, d3, document, fill, html, playable, whole } from "./page.js";
import { Stage } from "./stage.js";
import { MARKS, Tree } from "./tree.js";

const MOST_PICTURES = 60;
const READABLE = 0.85;

export function showSearch(parent, search) {
  const viewer = byId("viewer").content.firstElementChild.cloneNode(true);
  parent.append(viewer);
  const named = [...viewer.querySelectorAll("[data-part]")].map((one) => [one.dataset.part, one]);
  const parts = Object.fromEntries(named);
  const on = (part, event, act) => parts[part].addEventListener(event, act);

  const tree = new Tree(search);
  tree.show.untried = parts.untried.checked = search.edges.length <= 60 ||
    (Boolean(search.note) && search.edges.length < 2000);
  tree.layOut();
  const steps = tree.path.length > 1 ? tree.path : [];
  const stepButtons = steps.map((item, at) => {
    const picture = steps.length <= MOST_PICTURES && tree.picture(item);
    const name = html("span", {}, at > 0 && `${at}. `, tree.name(item));
    const attributes = { type: "button", click: () => select(item, READABLE) };
    return html("button", attributes, picture instanceof globalThis.SVGElement && picture, name);
  });
  fill(parts.path, stepButtons.map((button) => html("li", {}, button)));
  const cut = search.edges_left_out > 0 &&
    `The recording is cut short: ${counted(search.edges_left_out, "later step")} left out.`;
  fill(parts.note, search.note, cut).hidden = !search.note && !cut;
  const stage = new Stage(parts.canvas, tree);

  /** Keeps the selection, or what now hides it, where it is on the screen. */
  function rearrange() {
    const place = stage.where(stage.selected);
    tree.layOut();
    let item = stage.selected;
    while (item.row < 0) item = item.parent;
    stage.put(item, place);
    if (item !== stage.selected) select(item);
    const shown = counted(tree.placed.length - 1, "step");
    fill(parts.size, `${counted(search.nodes.length, "state")}, ${shown} shown`);
  }

  function select(item, least = 0) {
    if (!tree.isShown(item)) item = item.again ? tree.homes[item.edge.target] : item.parent;
    if (item.row < 0) {
      tree.reveal(item);
      rearrange();
    }
    stage.selected = item;
    stage.bring(item, Math.max(least, stage.ky));
    fill(parts.details, detailsOf(tree, item, select)).scrollTop = 0;
    fill(parts.spoken, [tree.name(item), `depth ${item.column}`, ...tree.marks(item)].join(", "));
    stepButtons.forEach((button, at) => button.ariaCurrent = steps[at] === item);
    stepButtons[steps.indexOf(item)]?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  function toggle(item) {
    item.folded = item.foldable && !item.folded;
    rearrange();
  }

  function refold(count, least) {
    tree.foldBeyond(count);
    rearrange();
    stage.fit(least);
  }

  let matches = [];
  function find(items, asked = true) {
    stage.found = new Set(matches = items);
    fill(parts.found, asked && "no match");
    stage.redraw();
    if (items.length) goToMatch(0);
  }

  function goToMatch(at) {
    select(matches.at(at % matches.length), READABLE);
    fill(parts.found, `${whole(matches.indexOf(stage.selected) + 1)} of ${whole(matches.length)}`);
  }

  function nextMatch(direction) {
    const at = matches.indexOf(stage.selected);
    if (matches.length) goToMatch(at < 0 ? 0 : at + direction);
  }

  const findWords = () => find(tree.find(parts.find.value), parts.find.value.trim() !== "");
  on("find", "input", findWords);
  on("find", "keydown", (event) => event.key === "Enter" && nextMatch(event.shiftKey ? -1 : 1));
  const marked = d3.group(
    tree.all.flatMap((item) => tree.marks(item).map((mark) => [mark, item])),
    ([mark]) => mark,
  );
  fill(
    parts.marks,
    Object.keys(MARKS).filter((mark) => marked.has(mark)).map((mark) => {
      const click = () => {
        const items = marked.get(mark).map(([, item]) => item).filter((item) => tree.isShown(item));
        const again = items.length === matches.length && items[0] === matches[0];
        again ? nextMatch(1) : find(items);
      };
      const text = `${MARKS[mark]} ${mark} (${whole(marked.get(mark).length)})`;
      return html("button", { type: "button", click, title: "Go to the next" }, text);
    }),
  );

  for (const option of ["untried", "merged"]) {
    on(option, "change", () => {
      tree.show[option] = parts[option].checked;
      rearrange();
      findWords();
    });
  }
  parts.merged.parentElement.hidden = !marked.has("seen before");
  parts.untried.parentElement.hidden = search.edges.every((edge) => edge.tried);
  on("unfold", "click", () => refold(Infinity, 0));
  on("fold", "click", () => refold(0, READABLE));
  on("in", "click", () => stage.zoomBy(1.5));
  on("out", "click", () => stage.zoomBy(1 / 1.5));
  on("fit", "click", () => stage.fit());
  on("canvas", "click", (event) => {
    const [item, beyond] = stage.at(event);
    if (item) select(item);
    if (item && (event.detail === 2 || (beyond && item.folded))) toggle(item);
  });

  function neighbour(direction) {
    const column = tree.placed.filter((item) => item.column === stage.selected.column);
    return column[column.indexOf(stage.selected) + direction];
  }
  const move = (item) => item && select(item);
  const keys = {
    "ArrowLeft": ({ parent }) => move(parent),
    "ArrowRight": (item) => item.folded ? toggle(item) : move(item.open[0]),
    "ArrowUp": () => move(neighbour(-1)),
    "ArrowDown": () => move(neighbour(1)),
    "Home": () => move(tree.root),
    "End": () => move(tree.path.at(-1)),
    "Enter": toggle,
    " ": toggle,
    "+": () => stage.zoomBy(1.5),
    "=": () => stage.zoomBy(1.5),
    "-": () => stage.zoomBy(1 / 1.5),
    "0": () => stage.fit(),
  };
  on("canvas", "keydown", (event) => {
    if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key](stage.selected);
  });
  (parent.closest("dialog") ?? document).onkeydown = (event) => {
    if (event.key !== "/" || event.target === parts.find) return;
    event.preventDefault();
    parts.find.focus();
  };

  const unit = search.iterations[0]?.path.length ? "Iteration" : "Expansion";
  const tellTime = () => fill(parts.time, `${unit} ${whole(tree.time)} of ${whole(tree.end)}`);
  Object.assign(parts.slider, { max: tree.end, value: tree.end });
  parts.replay.hidden = tree.end < 2;
  playable(parts.play, parts.slider, (time) => {
    tree.rewind(time);
    tellTime();
    select(tree.isLast ? tree.path.at(-1) : tree.current());
  });
  tellTime();
  rearrange();
  stage.fit(READABLE);
  select(tree.root);
}
