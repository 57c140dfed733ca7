import { chart, series, SHARE } from "./charts.js";
import { byId, counted, d3, data, figure, fill, html, percent, whole } from "./page.js";
import { showSearch } from "./viewer.js";

const PAGE = 200;
const { methods, problems } = data;

function drawCharts() {
  const costs = [
    ["model calls", (method) => method.llm_calls],
    ["tokens", (method) => method.prompt_tokens + method.generated_tokens],
    ["states expanded", (method) => method.expanded],
    ["seconds", (method) => method.seconds],
  ];
  const ran = methods.filter((method) => method.seconds != null);
  const styles = series(ran.map((method) => method.family));
  const charts = costs.filter(([, cost]) => ran.some(cost)).slice(0, 2).map(([name, cost]) => {
    const lines = d3.groups(d3.sort(ran, cost), (method) => method.family).map(([family, some]) => [
      styles.get(family),
      some.map((method) => ({
        ...method,
        x: cost(method),
        y: method.accuracy,
        tip: `${method.method}\n${percent(method.accuracy)} at ${figure(cost(method))} ${name}`,
      })),
    ]);
    const [least, most] = d3.extent(ran.map(cost).filter(Boolean));
    const x = { label: `${name} for a problem (mean)`, zero: true, ticks: 6 };
    if (most > 30 * least) {
      const powers = d3.range(Math.floor(Math.log10(least)), Math.log10(most)).map((n) => 10 ** n);
      Object.assign(x, { type: "symlog", constant: powers[0], ticks: [0, ...powers] });
      Object.assign(x, { tickFormat: ",~r", label: `${x.label}, log scale` });
    }
    return chart(`By ${name}, with 95% intervals`, lines, { x, y: SHARE, r: 5 });
  });
  fill(byId("charts"), charts);
}

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return JSON.parse(await new Response(stream).text());
}

const tick = (attempt) => attempt.correct ? "✓" : "✕";
const hasSeeds = new Set(problems.flatMap((one) => one.attempts.map((a) => a.seed))).size > 1;
const nameOf = (attempt) =>
  methods[attempt.method].method + (hasSeeds ? `, seed ${attempt.seed}` : "");

async function openAttempt(problem, attempt) {
  const dialog = byId("attempt");
  const isPacked = typeof attempt.search === "string";
  const search = isPacked && await unpacked(attempt.search).catch(() => null);
  const others = problem.attempts.map((other) => {
    const click = () => openAttempt(problem, other);
    const attributes = { type: "button", click, "aria-current": other === attempt };
    return html("button", attributes, `${tick(other)} ${nameOf(other)}`);
  });
  const close = html("button", { type: "button", click: () => dialog.close() }, "Close");
  fill(
    dialog,
    html(
      "header",
      {},
      close,
      html("div", { class: "bar" }, html("h2", { id: "attempt-title" }, problem.id), others),
      html("p", {}, html("strong", { class: attempt.tone }, attempt.headline), " · ", [
        attempt.reason,
        attempt.expected && html("strong", {}, ` · Expected: ${attempt.expected}`),
      ]),
      html("p", { class: "quiet" }, attempt.cost),
    ),
  );
  if (!dialog.open) dialog.showModal();
  others[problem.attempts.indexOf(attempt)].focus();
  if (search?.version === 1) return showSearch(dialog, search);
  const command = html("code", {}, problem.command);
  const elsewhere = ["This page leaves the search out. For a page that has it: ", command];
  const why = isPacked ? "This search is damaged, or of a newer format." : elsewhere;
  dialog.append(
    html("p", { class: "note" }, attempt.search ? why : "This search was not recorded."),
    html("ol", {}, attempt.steps.map((step) => html("li", {}, html("code", {}, step)))),
  );
}

function cell(problem, method) {
  const buttons = problem.attempts.filter((one) => one.method === method).map((attempt) => {
    const label = `${problem.id}, ${nameOf(attempt)}: ${attempt.correct ? "" : "not "}correct`;
    return html("button", {
      type: "button",
      class: attempt.correct ? "good" : "bad",
      title: label,
      "aria-label": label,
      click: () => openAttempt(problem, attempt),
    }, tick(attempt));
  });
  return html("td", {}, buttons);
}

const selections = [
  ["Methods disagree", problems.filter((one) => one.disputed)],
  ["No method is correct", problems.filter((one) => !one.attempts.some((a) => a.correct))],
  ["All problems", problems],
];

function listProblems(most) {
  const wanted = byId("name").value.trim().toLowerCase();
  const some = selections[byId("which").selectedIndex][1]
    .filter((one) => `${one.id} ${one.group}`.toLowerCase().includes(wanted));
  const heads = ["Problem", "Group", ...methods.map((one) => one.method.replace(/[: ]/g, "\n"))];
  const rows = some.slice(0, most).map((problem) =>
    html("tr", {}, html("th", { scope: "row" }, problem.id), [
      html("td", { class: "quiet" }, problem.group),
      methods.map((_, method) => cell(problem, method)),
    ])
  );
  fill(
    byId("problems"),
    html("thead", {}, html("tr", {}, heads.map((name) => html("th", {}, name)))),
    html("tbody", {}, rows.length ? rows : html("tr", {}, html("td", {}, "None."))),
  );
  fill(byId("more"), `Show more (${counted(some.length - rows.length, "problem")} left)`);
  byId("more").hidden = some.length <= most;
  byId("more").onclick = () => listProblems(most + PAGE);
}

drawCharts();
const choices = selections.map(([name, some]) => `${name} (${whole(some.length)})`);
fill(byId("which"), choices.map((text) => html("option", {}, text)));
byId("which").selectedIndex = selections[0][1].length && data.only == null ? 0 : 2;
byId("name").value = data.only ?? "";
for (const id of ["which", "name"]) byId(id).addEventListener("input", () => listProblems(PAGE));
listProblems(PAGE);
