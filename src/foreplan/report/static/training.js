import { chart, series, SHARE } from "./charts.js";
import { byId, counted, data, figure, fill, html, playable } from "./page.js";
import { gridKey, gridPicture } from "./pictures.js";

const CURVES = [
  ["single_turn_success", "Success in a single turn", { y: SHARE }],
  ["multi_turn_success", "Success in several turns", { y: SHARE }],
  ["turn_limit", "Turn limit in training", {
    y: { zero: true, tickFormat: (n) => n % 1 ? "" : `${n}` },
  }],
];
const runs = data;
const environments = [...new Set(runs.map((run) => run.environment))];
const ticks = [...byId("runs").querySelectorAll("input")];
const options = (names) => names.map((name) => html("option", {}, name));

function drawCurves() {
  const [axis, metric] = [byId("axis").value, byId("metric").value];
  const isHere = (run) => run.environment === environments[byId("environment").selectedIndex];
  const styles = series(runs.filter(isHere).map((run) => run.kind));
  const fourth = metric ? [[metric, `In training: ${metric}`, { y: { tickFormat: ".3~g" } }]] : [];
  const charts = [...CURVES, ...fourth].map(([name, title, settings]) => {
    const lines = runs.filter((run, at) => isHere(run) && ticks[at].checked).map((run) => [
      styles.get(run.kind),
      run.metrics.filter((row) => row[name] != null).map((row) => ({
        x: row[axis],
        y: row[name],
        tip: `${run.name}\n${figure(row[name])} at iteration ${row.iteration}`,
      })),
    ]);
    return chart(title, lines, { x: { label: axis, ticks: 6 }, r: 2.5, ...settings });
  });
  fill(byId("charts"), charts);
}

const known = ["iteration", "episodes", "seconds", ...CURVES.map(([name]) => name)];
const metrics = new Set(runs.flatMap((run) => run.metrics.flatMap(Object.keys)));
fill(byId("metric"), options([...metrics].filter((name) => !known.includes(name))));
fill(byId("environment"), options(environments)).parentElement.hidden = environments.length < 2;
for (const control of [byId("environment"), byId("axis"), byId("metric"), ...ticks]) {
  control.addEventListener("change", drawCurves);
}
drawCurves();

const sampled = runs.filter((run) => run.samples.length);
const slider = byId("slider");
let showFrame;
const pause = playable(byId("play"), slider, (frame) => showFrame(frame));

function openEpisode() {
  const episode = sampled[byId("run").selectedIndex].samples[byId("episode").selectedIndex];
  const frames = [{ picture: episode.start, words: "The start" }];
  const turns = episode.turns.map((turn, at) => {
    const idle = { action: "no action", picture: frames.at(-1).picture };
    const buttons = (turn.steps.length ? turn.steps : [idle]).map(
      ({ action, effective, picture }) => {
        const [frame, name] = [frames.length, action + (effective === false ? " (no effect)" : "")];
        const click = () => {
          pause();
          showFrame(slider.value = frame);
        };
        const button = html(
          "button",
          { type: "button", class: !effective && "wasted", click },
          name,
        );
        frames.push({ picture, button, words: `Turn ${at + 1}: ${name}` });
        return button;
      },
    );
    const seen = [html("summary", {}, "What the model saw"), html("pre", {}, turn.observation)];
    return html("li", {}, [
      html("strong", {}, `Turn ${at + 1} `),
      turn.malformed && html("span", { class: "tag bad" }, "⚠ malformed reply"),
      html("pre", { class: "said reply" }, turn.reply),
      html("div", { class: "bar" }, buttons),
      html("details", { class: "quiet" }, seen),
    ]);
  });
  frames.at(-1).words += episode.solved ? ". ★ Solved" : ". ✕ Not solved";
  showFrame = (frame) => {
    const { picture, words, button } = frames[frame];
    fill(byId("scene"), gridPicture(picture, episode.legend), gridKey(episode.legend));
    fill(byId("time"), words);
    for (const one of frames.slice(1)) one.button.ariaCurrent = one.button === button;
    byId("turns").scrollTop = button?.closest("li").offsetTop ?? 0;
  };
  pause();
  fill(byId("turns"), turns);
  Object.assign(slider, { max: frames.length - 1, value: 0 });
  showFrame(0);
}

function openRun() {
  const names = sampled[byId("run").selectedIndex].samples.map(({ solved, turns }, at) =>
    `${at + 1}: ${solved ? "solved" : "not solved"} in ${counted(turns.length, "turn")}`
  );
  fill(byId("episode"), options(names));
  openEpisode();
}

byId("player").hidden = !sampled.length;
fill(byId("run"), options(sampled.map((run) => run.name)));
byId("run").addEventListener("change", openRun);
byId("episode").addEventListener("change", openEpisode);
if (sampled.length) openRun();
