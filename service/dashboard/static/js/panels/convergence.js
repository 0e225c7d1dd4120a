import { extent, islandColour } from "../charts/axes.js";
import { lineChart } from "../charts/lines.js";
import { card, h, options, put } from "../dom.js";

const SHOWN_ISLANDS = 16;

/** The best score against evaluations: by island for one run, or as a band over all runs. */
export function convergencePanel(status, chooseRun, signal) {
  const { runs, islands, evaluator } = status.spec;
  let history = [];
  let band = [];
  let logChosen = false;

  const chart = lineChart("Convergence", 290, signal);
  const log = h("input", { type: "checkbox", onchange: () => ((logChosen = true), draw()) });
  const measure = h(
    "select",
    { onchange: draw },
    h("option", { value: "best" }, "best"),
    h("option", { value: "mean" }, "mean"),
  );
  const measureLabel = h("label", {}, "Islands'", measure);
  const runNames = ["all runs", ...Array.from({ length: runs }, (_, run) => `run ${run}`)];
  const run = h(
    "select",
    { "aria-label": "Run", onchange: () => (chooseRun(Math.max(run.value - 1, 0)), draw()) },
    options(runNames),
  );
  const caption = h("p", { class: "faint" });
  const element = card(
    "Convergence",
    h("div", { class: "row" }, runs > 1 && run, measureLabel, h("label", {}, log, "Log scale")),
    chart.element,
    caption,
  );
  element.hidden = evaluator?.type === "match";

  function overRuns() {
    const series = (label, key, width) => ({ label, colour: "--accent", width, values: band.map((row) => row[key]) });
    return {
      x: band.map((row) => row.evaluations),
      band: true,
      series: [
        series("median", "median", 2.5),
        series("lower quartile", "low", 0.5),
        series("upper quartile", "high", 0.5),
      ],
    };
  }

  function byIsland() {
    const shown = islands.count > 1 || measure.value === "mean" ? Math.min(islands.count, SHOWN_ISLANDS) : 0;
    const series = Array.from({ length: shown }, (_, island) => ({
      label: `island ${island}`,
      colour: islandColour(island),
      values: history.map((row) => row.islands[island]?.[measure.value] ?? null),
    }));
    return {
      x: history.map((row) => row.evaluations),
      series: [
        ...series,
        { label: "best so far", colour: "--accent", width: 2.5, values: history.map((row) => row.best) },
      ],
    };
  }

  function draw() {
    if (element.hidden) return;
    const allRuns = runs > 1 && run.value === "0";
    const lines = allRuns ? overRuns() : byIsland();
    const values = lines.series.flatMap((series) => series.values).filter((value) => value != null);
    const [least, most] = extent(values.filter((value) => value !== 0));
    log.disabled = least < 0;
    log.checked = !log.disabled && (logChosen ? log.checked : values.some(Boolean) && most > 1000 * least);
    measureLabel.hidden = allRuns;
    chart.element.hidden = !values.length;
    const { name, direction } = status.objectives[0];
    const more = !allRuns && islands.count > SHOWN_ISLANDS ? ` The first ${SHOWN_ISLANDS} islands are drawn.` : "";
    const zero = log.checked && values.includes(0) ? " Zero is drawn at the bottom." : "";
    put(
      caption,
      values.length
        ? `${direction === "minimize" ? "Least" : "Greatest"} ${name} against evaluations.${more}${zero} Drag to zoom, and double-click to zoom out.`
        : "No feasible solution has been scored.",
    );
    if (values.length) chart.draw({ across: "evaluations", log: log.checked, ...lines });
  }

  function show(rows, runsBand) {
    [history, band] = [rows, runsBand];
    draw();
  }
  return { element, show };
}
