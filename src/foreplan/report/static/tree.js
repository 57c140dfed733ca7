// A recorded search as a tree of items: one for the start, and one for each step.

import { d3 } from "./page.js";
import { blocksPicture, gridPicture } from "./pictures.js";

const FIRST_SHOWN = 250;

export const MARKS = {
  "goal": "★",
  "answer": "◆",
  "dead end": "✕",
  "illegal": "⊘",
  "no prediction": "?",
  "unusable reply": "⚠",
  "seen before": "↩",
};

export class Tree {
  constructor(search) {
    this.search = search;
    this.show = { untried: false, merged: false };
    const base = () => ({ children: [], calls: [], folded: false, chosen: false, size: 0 });
    this.root = { ...base(), edge: null, node: search.nodes[0], parent: null, chosen: true };
    this.steps = search.edges.map((edge, at) => {
      const node = search.nodes[edge.target];
      return Object.assign(base(), { edge, node, again: Boolean(node) && node.parent !== at });
    });
    /** For each state, the item that has its children. */
    this.homes = search.nodes.map((node) => this.steps[node.parent] ?? this.root);
    for (const item of this.steps) {
      item.parent = this.homes[item.edge.source];
      item.parent.children.push(item);
    }
    this.links = this.steps.filter((item) => item.again);
    this.path = [this.root, ...search.path.map((edge) => this.steps[edge])];
    for (const item of this.path) item.chosen = true;
    for (const call of search.calls) {
      const item = this.steps[call.edge] ?? this.homes[call.node] ?? this.root;
      item.calls.push(call);
      item.spoilt ||= call.unusable.length > 0;
    }
    this.#sort();
    this.foldBeyond(FIRST_SHOWN);
    this.rewind(this.end = search.iterations.length);
  }

  /** The chosen path first, then the most explored. `all` lists the items in that order. */
  #sort() {
    const levels = [this.root];
    for (const item of levels) for (const child of item.children) levels.push(child);
    for (const item of levels.toReversed()) {
      if (item.parent && item.node && !item.again) item.parent.size += item.size + 1;
    }
    const rank = ({ chosen, again, edge }) => chosen ? 0 : again ? 2 : edge.tried ? 1 : 3;
    this.all = [];
    for (const waiting = [this.root]; waiting.length;) {
      const item = waiting.pop();
      item.children.sort((a, b) =>
        rank(a) - rank(b) || b.size - a.size || (b.edge.reward ?? 0) - (a.edge.reward ?? 0)
      );
      this.all.push(item);
      for (const child of item.children.toReversed()) waiting.push(child);
    }
  }

  isShown(item) {
    if (item.chosen) return true;
    return item.again ? !this.show.merged : this.show.untried || item.edge.outcome !== "untried";
  }

  /** Opens the chosen path, and then level by level until so many items show. */
  foldBeyond(count) {
    const waiting = [this.root];
    for (const item of waiting) {
      count -= item.children.filter((child) => this.isShown(child)).length;
      item.folded = count < 0 && !(item.chosen && item.children.some((child) => child.chosen));
      if (item === this.root) item.folded = false;
      for (const child of item.children) waiting.push(child);
    }
  }

  reveal(item) {
    for (let above = item.parent; above; above = above.parent) above.folded = false;
  }

  /** The chosen path is the top row. Each branch off it is a tidy tree, as high up as it fits. */
  layOut() {
    for (const item of this.all) item.row = -1;
    const tidy = d3.tree().nodeSize([1, 1]).separation(() => 1);
    const free = [];
    this.placed = [];
    const place = (item, row, column) => {
      Object.assign(item, { row, column });
      free[column] = row + 1;
      this.placed.push(item);
    };
    const open = (item) => {
      const shown = item.children.filter((child) => this.isShown(child));
      item.foldable = shown.length > 0;
      return item.open = item.folded ? [] : shown;
    };
    for (let item = this.root; item; item = open(item).find((child) => child.chosen)) {
      place(item, 0, this.placed.length);
    }
    for (const { open: branches, column } of this.placed.toReversed()) {
      for (const branch of branches.filter((item) => item.row < 0)) {
        const nodes = tidy(d3.hierarchy(branch, open)).descendants();
        const down = d3.max(nodes, ({ x, y }) => (free[column + 1 + y] ?? 0) - x);
        for (const { data, x, y } of nodes) place(data, x + down, column + 1 + y);
      }
    }
    [this.rows, this.columns] = [d3.max(free), free.length];
  }

  /** Visits and values as they were after that many iterations. */
  rewind(time) {
    this.time = time;
    const { iterations } = this.search;
    this.isLast = time === this.end;
    for (const item of this.steps) {
      item.visits = this.isLast ? item.edge.visits ?? 0 : 0;
      item.value = item.edge.value;
      item.active = false;
    }
    if (this.isLast || !time) return;
    for (const { path, values } of iterations.slice(0, time)) {
      path.forEach((edge, at) => {
        this.steps[edge].visits += this.steps[edge].edge.visits ? 1 : 0;
        this.steps[edge].value = values[at];
      });
    }
    for (let item = this.current(); item.parent; item = item.parent) item.active = true;
  }

  /** Where the iteration now shown ended. */
  current() {
    const now = this.search.iterations[this.time - 1];
    return now ? this.steps[now.path.at(-1)] ?? this.homes[now.node] : this.root;
  }

  isListed = (item) => !item.edge || this.isLast || item.edge.listed <= this.time;
  isTried = (item) => !item.edge || item.edge.tried <= (this.isLast ? Infinity : this.time);

  marks(item) {
    const outcome = item.edge?.outcome;
    return [
      item.node?.goal && ("answer" in item.node ? "answer" : "goal"),
      item.node?.dead_end && !item.again && "dead end",
      outcome === "illegal" && "illegal",
      outcome === "unknown" && "no prediction",
      item.spoilt && "unusable reply",
      item.again && "seen before",
    ].filter(Boolean);
  }

  /** Whether the way to it has a step that no rules vouch for. */
  isPredicted(item) {
    while (item.edge?.layer === "rules") item = item.parent;
    return Boolean(item.edge);
  }

  name = (item) => item.edge?.action ?? "start";
  facts = (node) => node?.facts?.map((fact) => this.search.facts[fact]) ?? [];

  /** The facts that the step added and removed. */
  change(item) {
    const [before, after] = [item.parent?.node, item.node].map((node) => new Set(this.facts(node)));
    if (!item.parent || !item.node) return [[], []];
    return [[...after].filter((f) => !before.has(f)), [...before].filter((f) => !after.has(f))];
  }

  /** Of the item's state, or with `node` of another, in which the step's block is marked too. */
  picture(item, node = item.node) {
    if (node?.picture) return gridPicture(node.picture, this.search.legend);
    if (!node || !this.search.blocks) return null;
    const placings = this.change(item)[0].map((fact) => fact.match(/^\((?:on|hold)\S* ([^ )]+)/));
    const moved = new Set(placings.map((found) => found?.[1]));
    return blocksPicture([...this.facts(node), ...this.search.always], moved);
  }

  /** The items that have the words in their step, state or replies. */
  find(words) {
    const wanted = words.trim().toLowerCase();
    const has = (text) => text?.toLowerCase().includes(wanted);
    const inFact = this.search.facts?.map(has);
    const inState = (node) =>
      has(node.text) || has(node.answer) || node.facts?.some((f) => inFact[f]);
    const matches = (item) =>
      has(this.name(item)) || (item.node && !item.again && inState(item.node)) ||
      item.calls.some((call) => call.kind === "generate" && call.texts.some(has));
    return wanted ? this.all.filter((item) => this.isShown(item) && matches(item)) : [];
  }
}
