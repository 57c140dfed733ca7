// All that is known of one step and the state that it leads to.

import { counted, d3, figure, html, percent } from "./page.js";
import { gridKey } from "./pictures.js";
import { MARKS } from "./tree.js";

const PURPOSES = {
  propose: "Proposed the next steps",
  judge: "Scored the steps",
  predict: "Predicted this state",
  other: "Asked",
};

const section = (title, ...parts) => [html("h4", {}, title), parts];
const chips = (facts, kind = "", sign = "") =>
  facts.map((f) => html("li", { class: kind }, sign, f));
const factList = (...items) => html("ul", { class: "facts" }, items);
const row = (name, ...values) =>
  html("tr", {}, html("th", { scope: "row" }, name), values.map((value) => html("td", {}, value)));
const said = (who, text, kind = "") =>
  html("div", { class: `said ${kind}` }, html("small", {}, who), html("pre", {}, text));

/** Its content is made when it is first opened. */
function folded(title, content, attributes = {}) {
  const box = html("details", attributes, html("summary", {}, title));
  const complete = () => box.children.length === 1 && box.append(html("div", {}, content()));
  box.addEventListener("toggle", complete);
  if (box.open) complete();
  return box;
}

/** A prompt's turns, from its last line. */
function turnsOf(lines, last) {
  const turns = [];
  for (let at = last, text = []; at >= 0; at = lines[at][0]) {
    const [, role, line] = lines[at];
    text.push(line);
    if (role) turns.push([role, text.splice(0).reverse().join("\n")]);
  }
  return turns.reverse();
}

function shares({ kind, logprobs }) {
  const top = kind === "score" ? d3.max(logprobs) : 0;
  const odds = logprobs.map((logprob) => Math.exp((logprob ?? -Infinity) - top));
  return odds.map((one) => kind === "score" ? one / d3.sum(odds) : one);
}

function reply(call) {
  if (call.kind === "generate") {
    return call.texts.map((text, at) => {
      const spoilt = call.unusable.includes(at);
      const notes = [
        `reply ${at + 1}`,
        spoilt && "unusable",
        call.cut_off.includes(at) && "cut off",
      ];
      return said(notes.filter(Boolean).join(" · "), text, spoilt ? "spoilt" : "reply");
    });
  }
  const heads = ["Continuation", "log p", "Share"].map((name) => html("th", {}, name));
  const rows = shares(call).map((share, at) =>
    row(html("pre", {}, call.texts[at]), figure(call.logprobs[at]), percent(share))
  );
  return html("table", {}, html("thead", {}, html("tr", {}, heads)), html("tbody", {}, rows));
}

function exchange(search, call, open) {
  const own = call.purpose === "judge" && "edge" in call;
  const outcome = call.kind === "generate"
    ? counted(call.texts.length, "sample")
    : own && `${call.texts[0].trim()} ${percent(shares(call)[0])}`;
  const title = [
    own ? "Judged this step" : PURPOSES[call.purpose],
    outcome,
    call.unusable.length > 0 && `⚠ ${call.unusable.length} unusable`,
    counted(call.prompt_tokens + call.generated_tokens, "token"),
  ];
  return folded(title.filter(Boolean).join(" · "), () => {
    const turns = turnsOf(search.lines, call.prompt);
    const [head, tail] = [turns.slice(0, -2), turns.slice(-2).filter(([, text]) => text)];
    const show = (some) => some.map(([role, text]) => said(role, text));
    const before = `${counted(head.length, "earlier turn")}: instruction and examples`;
    return [head.length > 0 && folded(before, () => show(head)), show(tail), reply(call)];
  }, { class: "call", open });
}

function exchanges(tree, item) {
  const aboutStep = item.calls.filter((call) => "edge" in call);
  const choosing = (item.parent?.calls ?? []).filter((c) => "node" in c && c.purpose !== "other");
  // A model's draft of a tool's rule is asked for before the search, and holds for all its calls.
  const isDrafted = item.edge?.layer === "model" && tree.search.facts;
  const words = (text) => text?.match(/[^()\s,:]+/g) ?? [];
  const drafts = tree.root.calls.filter((call) =>
    isDrafted && !("node" in call) &&
    words(turnsOf(tree.search.lines, call.prompt).at(-2)?.[1])[1] === words(tree.name(item))[0]
  );
  const groups = [
    ["The model, on this step", [...aboutStep, ...drafts]],
    ["The model, on this step and its siblings", choosing],
    ["The model, at this state", item.calls.filter((call) => "node" in call)],
    ["The model, on the whole problem", item.calls.filter((c) => !("node" in c || "edge" in c))],
  ];
  const spoilt = (calls) => calls.findIndex((call) => call.unusable.length);
  return groups.filter(([, calls]) => calls.length).map(([title, calls], group) =>
    section(
      title,
      calls.map((call, at) =>
        exchange(tree.search, call, group === 0 && at === Math.max(0, spoilt(calls)))
      ),
    )
  );
}

function scene(tree, item) {
  const after = tree.picture(item);
  const before = after && item.parent && tree.picture(item, item.parent.node);
  if (!after) {
    const strange = tree.search.blocks && item.node;
    return strange && html("p", { class: "note" }, "These facts make no towers.");
  }
  const key = item.node.picture && gridKey(tree.search.legend);
  return section("State", html("div", { class: "scene" }, before && [before, "→"], after, key));
}

function figures(item) {
  const { edge } = item;
  const rows = [
    edge.layer && row("Predicted by", `${edge.layer}, confidence ${percent(edge.confidence)}`),
    "visits" in edge && row("Visits", item.visits),
    item.visits > 0 && row("Value", figure(item.value)),
    "reward" in edge && row("Reward", figure(edge.reward)),
    Object.entries(edge.rewards ?? {}).map(([name, reward]) =>
      row(html("span", { class: "quiet" }, `· ${name.replaceAll("_", "-")}`), figure(reward))
    ),
  ].flat().filter(Boolean);
  return rows.length > 0 && section("This step", html("table", {}, html("tbody", {}, rows)));
}

function factsOf(tree, item, pictured) {
  const { goal, always, goal_formulas: formulas = [] } = tree.search;
  const [facts, [added, removed]] = [tree.facts(item.node), tree.change(item)];
  const holds = new Set([...facts, ...always]);
  const isMet = (one) => one.startsWith("(not (") ? !holds.has(one.slice(5, -1)) : holds.has(one);
  const goals = goal.map((one) =>
    isMet(one) ? chips([one], "added", "✓ ") : chips([one], "", "○ ")
  );
  const changes = [...chips(added, "added", "+"), ...chips(removed, "removed", "−")];
  const list = (name, some, open) =>
    folded(`${name} (${some.length})`, () => factList(chips(some)), { open });
  return [
    item.parent && section("Change", changes.length ? factList(changes) : "Nothing changed."),
    goal.length > 0 &&
    section(`Goal facts: ${goal.filter(isMet).length} of ${goal.length} met`, factList(goals)),
    formulas.length > 0 &&
    section(goal.length ? "The goal also asks for" : "The goal", factList(chips(formulas))),
    list("Facts", facts, !pictured && facts.length <= 40),
    always.length > 0 && list("Facts of every state", always, false),
  ];
}

function otherWays(tree, item, select) {
  const ways = tree.links.filter((link) => tree.homes[link.edge.target] === item).slice(0, 20);
  const buttons = ways.map((link) =>
    html("button", { type: "button", click: () => select(link.parent) }, tree.name(link))
  );
  return ways.length > 0 && section("Also reached by", html("div", { class: "bar" }, buttons));
}

export function detailsOf(tree, item, select) {
  const { node, edge } = item;
  const isPredicted = Boolean(node?.facts) && tree.isPredicted(item);
  const tones = {
    "goal": isPredicted ? "warn" : "good",
    "answer": "quiet",
    "seen before": "quiet",
  };
  const tags = tree.marks(item).map((mark) => {
    const tone = tones[mark] ?? "bad";
    return html("span", { class: `tag ${tone}` }, `${MARKS[mark]} ${mark}`);
  });
  const pictured = scene(tree, item);
  const home = item.again && { click: () => select(tree.homes[edge.target]), type: "button" };
  return [
    html("h3", {}, tree.name(item)),
    edge && item.chosen &&
    html("span", { class: "tag" }, `step ${tree.path.indexOf(item)} of the chosen path`),
    edge?.outcome === "untried" && html("span", { class: "tag quiet" }, "untried"),
    tags,
    isPredicted && html("span", { class: "tag warn" }, "a predicted state"),
    home && html("p", {}, html("button", home, "Go to where this state goes on")),
    pictured,
    node?.text && section("State", html("pre", {}, node.text)),
    node?.answer != null && section("Answer", html("pre", {}, node.answer)),
    node?.text && item.parent?.edge && item.parent.node.text &&
    section("The state before", html("pre", { class: "quiet" }, item.parent.node.text)),
    node?.facts && factsOf(tree, item, Array.isArray(pictured)),
    edge && figures(item),
    otherWays(tree, item, select),
    exchanges(tree, item),
  ];
}
