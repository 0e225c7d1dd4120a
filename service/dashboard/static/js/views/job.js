import { events, get, repeat, specText } from "../api.js";
import { badge, bar, card, h, put, render, tile } from "../dom.js";
import { count, duration, headline, isActive, outlook, percent, when } from "../format.js";
import { actionsPanel } from "../panels/actions.js";
import { convergencePanel } from "../panels/convergence.js";
import { failuresPanel } from "../panels/failures.js";
import { frontPanel } from "../panels/front.js";
import { islandsPanel } from "../panels/islands.js";
import { parallelPanel } from "../panels/parallel.js";
import { picturePanel } from "../panels/picture.js";
import { schemataPanel } from "../panels/schemata.js";
import { solutionPanel, values } from "../panels/solution.js";

const MOST_ROWS = 2000;
const DRAW_MILLISECONDS = 200;

export function jobView(main, id, signal) {
  const path = `v1/jobs/${id}`;
  const missing = (error) =>
    put(main, h("p", { class: "empty" }, error.message, " ", h("a", { href: "#/" }, "Back to the jobs")));
  let round;

  // The page is built afresh whenever the job is resumed.
  function open() {
    round?.abort();
    round = new AbortController();
    const live = AbortSignal.any([signal, round.signal]);
    until(
      async () => {
        const [status, past] = await Promise.all([get(path, live), get(`${path}/history?run=0`, live)]);
        follow(path, status, past, jobPage(main, path, status, open, live), { reopen: open, missing, signal: live });
        return true;
      },
      1,
      live,
      missing,
    );
  }
  open();
}

/** Like `repeat`, but ends once `step` returns true. */
function until(step, seconds, signal, refused) {
  const done = new AbortController();
  return repeat(async () => (await step()) && done.abort(), seconds, AbortSignal.any([signal, done.signal]), refused);
}

/** Keeps the page current: figures and history by events, and the heavier panels by asking now and then. */
async function follow(path, first, past, page, { reopen, missing, signal }) {
  let status = first;
  let lastId = past.history.at(-1)?.generation.toString();
  page.showHistory(past);

  async function listen() {
    // A browser has few connections to a host, so a hidden tab gives its own back.
    const visible = new AbortController();
    document.addEventListener("visibilitychange", () => visible.abort(), { once: true, signal });
    for await (const { id, event, data } of events(
      `${path}/events`,
      lastId,
      AbortSignal.any([signal, visible.signal]),
    )) {
      lastId = id ?? lastId;
      if (event === "generation") page.addRow(data);
      else page.showStatus((status = data));
      if (event === "end") return true;
    }
  }

  if (isActive(status)) {
    const polling = new AbortController();
    repeat(page.refresh, 2, AbortSignal.any([signal, polling.signal]));
    await until(listen, 0.5, signal, missing);
    polling.abort();
  }
  await until(async () => (await page.refresh(isActive(first)), true), 1, signal, missing);
  // Someone else may resume or delete it.
  repeat(
    async () => {
      const now = await get(path, signal);
      if (isActive(now) || now.evaluations !== status.evaluations) reopen();
    },
    5,
    signal,
    missing,
  );
}

function jobPage(main, path, first, reopen, signal) {
  const { spec } = first;
  let [status, history, band, front] = [first, [], [], []];
  let [run, chosen, drawing] = [0, null, false];

  const state = h("span", { role: "status" });
  const alert = h("p", { class: "banner failed", role: "alert", hidden: true });
  const [notices, tiles] = [h("div", { class: "stack" }), h("div", { class: "tiles" })];
  const runFigures = h("div", { class: "stack" });
  const complain = (message) => (put(alert, message).hidden = false);
  const actions = actionsPanel(path, first, reopen, complain);
  const convergence = convergencePanel(first, chooseRun, signal);
  const schemata = schemataPanel(spec.watch ?? [], signal);
  const scatter = frontPanel(first.objectives, (place) => choose(front[place]));
  const solution = solutionPanel(() => choose(null));
  const [picture, failures, islands] = [picturePanel(), failuresPanel(), islandsPanel(spec)];
  const parallel = parallelPanel(path, first, signal);
  const specBox = h("pre", { tabindex: 0 });
  const showSpec = () =>
    specText(path, signal).then(
      (text) => put(specBox, text),
      () => {},
    );

  document.title = `${first.name || first.id} · Islands`;
  put(
    main,
    h(
      "div",
      { class: "row spread" },
      h(
        "div",
        {},
        h("div", { class: "row" }, h("h1", {}, first.name || "unnamed"), state),
        h("p", { class: "faint" }, h("code", {}, first.id), ` · submitted ${when(first.created)}`),
      ),
      actions.element,
    ),
    alert,
    notices,
    tiles,
    h(
      "div",
      { class: "panels" },
      h(
        "div",
        { class: "stack" },
        scatter.element,
        picture.element,
        convergence.element,
        schemata.element,
        parallel.element,
        failures.element,
      ),
      h("div", { class: "stack" }, solution.element, spec.runs > 1 && card("Runs", null, runFigures), islands.element),
    ),
    h(
      "details",
      { class: "card", ontoggle: showSpec },
      h("summary", {}, "The job, with every default filled in"),
      specBox,
    ),
  );

  function showStatus(latest) {
    status = latest;
    render(state, status.state, badge);
    actions.show(status);
    notices.hidden = !status.waiting && !status.error && !status.notes.length;
    render(notices, [status.waiting, status.error, status.notes], ([waiting, error, notes]) => [
      waiting && h("p", { class: "banner warning" }, `Waiting: ${waiting}`),
      error && h("p", { class: "banner failed mono" }, error),
      ...notes.map((note) => h("p", { class: "banner" }, note)),
    ]);
    put(tiles, statusTiles(status, spec));
    failures.show(status.causes);
    solution.show(chosen ?? status.best, !chosen);
  }

  function drawHistory() {
    drawing = false;
    if (signal.aborted) return;
    convergence.show(history, band);
    schemata.show(history);
    islands.showFigures(history.findLast((row) => row.islands.length)?.islands ?? []);
  }

  function showHistory(past) {
    [history, band] = [past.history, past.band ?? []];
    drawHistory();
  }

  function addRow(row) {
    if (row.run !== run || row.generation <= history.at(-1)?.generation) return;
    history.push(row);
    if (history.length > MOST_ROWS) history = thin(history);
    if (!drawing) drawing = setTimeout(drawHistory, DRAW_MILLISECONDS);
  }

  async function fetchHistory() {
    const asked = run;
    const past = await get(`${path}/history?run=${run}`, signal);
    if (asked === run) showHistory(past);
  }

  function chooseRun(number) {
    run = number;
    fetchHistory().catch(() => {});
  }

  const placeOf = (wanted) =>
    front.findIndex((point) => JSON.stringify(point.objectives) === JSON.stringify(wanted?.objectives));

  async function fetchPicture() {
    const asked = chosen;
    if (!spec.problem || (chosen && placeOf(chosen) < 0)) return;
    const data = await get(`${path}/picture${chosen ? `?point=${placeOf(chosen)}` : ""}`, signal);
    if (asked === chosen) picture.show(data, chosen ?? status.best);
  }

  function choose(point) {
    chosen = point;
    solution.show(chosen ?? status.best, !chosen);
    scatter.show(front, placeOf(chosen ?? status.best));
    fetchPicture().catch(() => {});
  }

  async function fetchResult() {
    if (first.objectives.length > 1 || spec.runs > 1) {
      const result = await get(`${path}/result`, signal);
      front = result.front;
      scatter.show(front, placeOf(chosen ?? result.best));
      render(runFigures, result.runs, (runs) => runs && values(null, describeRuns(runs, spec)));
    }
    await fetchPicture();
  }

  const refresh = (historyToo = spec.runs > 1) =>
    Promise.all([
      fetchResult(),
      parallel.refresh(),
      spec.islands.count > 1 && get(`${path}/topology`, signal).then(islands.showTopology),
      historyToo && fetchHistory(),
    ]);

  showStatus(first);
  return { showStatus, showHistory, addRow, refresh };
}

/** Keeps the last row of each equal stretch of generations. */
function thin(history) {
  const stretch = (row) => Math.ceil((row.generation * MOST_ROWS) / 2 / history.at(-1).generation);
  return history.filter((row, place) => place === history.length - 1 || stretch(row) !== stretch(history[place + 1]));
}

function statusTiles(status, spec) {
  const { best, objectives, evaluations, seconds } = status;
  const failures = Object.entries(status.failures).filter(([, times]) => times);
  const failed = failures.reduce((total, [, times]) => total + times, 0);
  const pace = seconds > 0 ? evaluations / seconds : 0;
  const rate = pace >= 1 || !pace ? `${count(Math.round(pace))} a second` : `one every ${duration(1 / pace)}`;
  const calls = `${count(status.calls)} calls${status.busy ? `, ${count(status.busy)} running` : ""}`;
  const repeatable = status.repeatable ? "repeatable" : "not repeatable";
  return [
    tile(
      "Best",
      headline(best),
      best?.feasible === false ? "infeasible" : objectives.map(({ name }) => name).join(", "),
    ),
    tile("Progress", percent(status.progress), bar(status.progress, "Progress", status.state), outlook(status)),
    tile("Evaluations", count(evaluations), spec.evaluator ? calls : null, rate),
    tile("Running time", duration(seconds), `generation ${count(status.generation)}`, repeatable),
    tile("Failures", count(failed), failures.map(([kind, times]) => `${count(times)} ${kind}`).join(", ") || "none"),
  ];
}

const describeRuns = ({ count: runs, mean, std, median, hits, values: each }, spec) => ({
  runs,
  ...(spec.stop.target != null && { "met the target": hits }),
  median,
  mean,
  deviation: std,
  values: each,
});
