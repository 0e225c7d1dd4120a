import { lineChart } from "../charts/lines.js";
import { card, h, options } from "../dom.js";

/** A watched schema's count beside the schema theorem's bound, summed over the islands. */
export function schemataPanel(watched, signal) {
  let history = [];
  const chart = lineChart("A schema's count", 220, signal);
  const chooser = h("select", { onchange: draw }, options(watched));
  const element = card("Schemata", h("label", {}, "Schema", chooser), chart.element);
  element.hidden = true;

  function draw() {
    const total = (row, key) => {
      const values = row.islands.map((island) => island.figures.schemata[chooser.value][key]);
      return values.includes(null) ? null : values.reduce((sum, value) => sum + value, 0);
    };
    // A bound speaks of the generation after the one that it is worked out from.
    const bound = (row, place) =>
      history[place - 1]?.generation === row.generation - 1 ? total(history[place - 1], "bound") : null;
    chart.draw({
      across: "generation",
      x: history.map((row) => row.generation),
      series: [
        { label: "count", colour: "--accent", width: 2, values: history.map((row) => total(row, "count")) },
        { label: "lower bound on its expected value", colour: "--mark", dash: [5, 4], values: history.map(bound) },
      ],
    });
  }

  function show(rows) {
    history = rows.filter((row) => row.islands.length && row.islands.every((island) => island.figures?.schemata));
    element.hidden = !history.length;
    if (history.length) draw();
  }
  return { element, show };
}
