import { extent, frame, padded, responsive } from "../charts/axes.js";
import { card, h, options, put, svg } from "../dom.js";
import { count, number } from "../format.js";

/** A scatter of the front. `choose(place)` is called when the user opens a point, by mouse or arrow keys. */
export function frontPanel(objectives, choose) {
  let front = [];
  let chosen = -1;
  const names = objectives.map((objective) => objective.name);
  const axisChooser = (start) =>
    Object.assign(h("select", { onchange: () => chart.redraw() }, options(names)), { value: start });
  const [across, up] = [axisChooser(0), axisChooser(1)];
  const chart = responsive(draw);
  const caption = h("p", { class: "faint" });
  const tools =
    names.length > 2 && h("div", { class: "row" }, h("label", {}, "Across", across), h("label", {}, "Up", up));
  const element = card("Front", tools, chart.element, caption);
  element.hidden = true;

  function draw(width) {
    const [xs, ys] = [across, up].map((chooser) => front.map((solution) => solution.objectives[names[chooser.value]]));
    const axis = (chooser, values) => {
      const { name, direction } = objectives[chooser.value];
      return {
        label: `${name} (${direction === "minimize" ? "less" : "more"} is better)`,
        range: padded(extent(values)),
      };
    };
    const { x, y, parts } = frame(width, 340, axis(across, xs), axis(up, ys));
    const order = [...front.keys()].sort((a, b) => xs[a] - xs[b]);

    function step(event) {
      const now = order.indexOf(chosen);
      const next = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: order.length - 1 }[event.key];
      if (next == null) return;
      event.preventDefault();
      choose(order[Math.min(Math.max(next, 0), order.length - 1)]);
    }

    const point = (place) =>
      svg(
        "circle",
        {
          class: "point",
          role: "button",
          cx: x(xs[place]),
          cy: y(ys[place]),
          r: front.length > 300 ? 2.5 : 4,
          onclick: () => choose(place),
        },
        svg("title", {}, names.map((name) => `${name} ${number(front[place].objectives[name])}`).join(", ")),
      );
    return svg(
      "svg",
      { width, height: 340, tabindex: 0, role: "group", "aria-label": "Points of the front", onkeydown: step },
      parts,
      order.map(point),
      chosen in front && svg("circle", { class: "chosen", cx: x(xs[chosen]), cy: y(ys[chosen]), r: 7 }),
    );
  }

  function show(solutions, place) {
    [front, chosen] = [solutions, place];
    element.hidden = !front.length;
    put(caption, `${count(front.length)} solutions. Click one to open it, or use the left and right arrow keys.`);
    chart.redraw();
  }
  return { element, show };
}
