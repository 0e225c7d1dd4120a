import { card, h, put, render } from "../dom.js";
import { count, number, value } from "../format.js";

const SHOWN_NAMES = 200;

export function values(title, named) {
  const entries = Object.entries(named ?? {});
  if (!entries.length) return null;
  return [
    title && h("h3", {}, title),
    h(
      "dl",
      { class: "values scroll" },
      entries.slice(0, SHOWN_NAMES).map(([name, item]) => [h("dt", {}, name), h("dd", {}, value(item))]),
    ),
    entries.length > SHOWN_NAMES &&
      h("p", { class: "faint" }, `The result's download has all ${count(entries.length)}.`),
  ];
}

export function solutionPanel(backToBest) {
  const back = h("button", { hidden: true, onclick: backToBest }, "Back to the best");
  const body = h("div", { class: "stack" });
  const element = card("Solution", back, body);

  function show(solution, isBest) {
    put(element.querySelector("h2"), isBest ? "Best solution" : "Chosen solution");
    back.hidden = isBest;
    render(body, solution, describe);
  }
  return { element, show };
}

function describe(solution) {
  if (!solution) return h("p", { class: "empty" }, "Nothing has been scored.");
  const miss = `Nothing feasible was found. This is the nearest, and misses the constraints by ${number(solution.violation)}.`;
  return [
    !solution.feasible && h("p", { class: "banner warning" }, miss),
    values(
      solution.samples ? `Objectives, the mean of ${solution.samples} samples` : "Objectives",
      solution.objectives,
    ),
    values("Variables", solution.variables),
    values("Outputs", solution.outputs),
  ];
}
