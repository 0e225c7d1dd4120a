import { get } from "../api.js";
import { extent, responsive, scale } from "../charts/axes.js";
import { card, h, put, svg } from "../dom.js";
import { count, number, shorten } from "../format.js";

const [TOP, BOTTOM, HEIGHT] = [42, 270, 302];
const [VARIABLE_AXES, OUTPUT_AXES, SLICES] = [8, 4, 4];

/** Evaluations, or the population if there is no evaluator, in parallel coordinates. */
export function parallelPanel(path, status, signal) {
  const source = status.spec.evaluator && status.spec.evaluator.type !== "match" ? "evaluations" : "population";
  const variables = Object.values(status.spec.variables ?? {});
  const drawable = variables.some(({ type }) => ["real", "int", "bit", "choice"].includes(type));
  const genes = variables.reduce((total, { size }) => total + (size ?? 1), 0);
  const slice = Math.max(Math.min(150, Math.floor(10_000 / genes)), 1);
  const brushes = new Map();
  let [rows, axes, brushing] = [[], [], false];

  const chart = responsive(draw, "parallel");
  const caption = h("p", { class: "faint" });
  const element = card(source === "evaluations" ? "Evaluations" : "Population", null, chart.element, caption);
  element.hidden = true;

  async function refresh() {
    if (!drawable || brushing) return;
    const page = (offset, limit) => get(`${path}/${source}?limit=${limit}&offset=${offset}`, signal);
    const first = await page(0, source === "evaluations" ? slice : SLICES * slice);
    const { total } = first;
    const sample = first[source];
    // Slices from the whole run show more than its end, where all candidates look alike.
    for (let part = 1; part < SLICES && source === "evaluations" && sample.length < total; part++) {
      const offset = Math.max(sample.length, Math.floor(((total - slice) * part) / (SLICES - 1)));
      sample.push(...(await page(offset, slice))[source]);
    }
    rows = rank(sample, status.objectives[0]);
    axes = chooseAxes(rows, status);
    element.hidden = !rows.length;
    const failed = rows.some((row) => row.failure) ? ", and failures are dashed" : "";
    put(
      caption,
      `${count(rows.length)} of ${count(total)}. The best tenth${status.objectives.length > 1 ? ` by ${status.objectives[0].name}` : ""} is orange${failed}. Drag along an axis to filter, and click it to clear.`,
    );
    chart.redraw();
  }

  function draw(room) {
    const width = Math.max(room, 54 * axes.length);
    const x = scale([0, axes.length - 1], [32, width - 32]);
    const y = scale([0, 1], [BOTTOM, TOP]);
    const heights = rows.map((row) => axes.map((axis) => (axis.place(row) == null ? null : y(axis.place(row)))));
    const strands = rows.map((row, place) =>
      svg("polyline", {
        class: `strand ${row.failure ? "broken" : place >= 0.9 * rows.length ? "leading" : ""}`,
        points: heights[place]
          .flatMap((height, column) => (height == null ? [] : [`${x(column)},${height.toFixed(1)}`]))
          .join(" "),
      }),
    );

    function filter() {
      const outside = (height, column) => {
        const brush = brushes.get(axes[column].key);
        return brush && (height == null || height < brush[0] || height > brush[1]);
      };
      strands.forEach((strand, place) => strand.classList.toggle("filtered", heights[place].some(outside)));
    }

    function drawAxis(axis, column) {
      const text = (height, kind, label) =>
        svg("text", { class: kind, x: x(column), y: height, "text-anchor": "middle" }, label);
      return [
        svg("line", { class: "axis", x1: x(column), x2: x(column), y1: TOP, y2: BOTTOM }),
        text(14, "title", [shorten(axis.label, Math.floor(width / axes.length / 7)), svg("title", {}, axis.label)]),
        axis.log && text(HEIGHT - 2, "", "log"),
        axis.marks.map(([place, label]) =>
          text(y(place) + (place === 0 ? 16 : place === 1 ? -8 : 4), "tick", shorten(label, 12)),
        ),
        brush(axis.key, x(column), filter),
      ];
    }

    filter();
    return svg(
      "svg",
      { width, height: HEIGHT, role: "img", "aria-label": "Parallel coordinates" },
      strands,
      axes.map(drawAxis),
    );
  }

  function brush(key, x, changed) {
    const mark = svg("rect", { class: "brush", x: x - 7, width: 14 });
    const area = svg("rect", { class: "brush-area", x: x - 16, width: 32, y: TOP - 10, height: BOTTOM - TOP + 20 });
    const height = (event) => event.clientY - area.ownerSVGElement.getBoundingClientRect().top;
    let start;
    function set(range) {
      range ? brushes.set(key, range) : brushes.delete(key);
      mark.setAttribute("y", range?.[0] ?? 0);
      mark.setAttribute("height", range ? range[1] - range[0] : 0);
    }
    area.onpointerdown = (event) => {
      area.setPointerCapture(event.pointerId);
      [start, brushing] = [height(event), true];
      set(null);
      changed();
    };
    area.onpointermove = (event) => {
      if (!brushing || Math.abs(height(event) - start) < 3) return;
      set(extent([start, height(event)]));
      changed();
    };
    area.onlostpointercapture = () => (brushing = false);
    set(brushes.get(key));
    return [mark, area];
  }

  return { element, refresh };
}

/** Worst first, so that the best are drawn on top. */
function rank(rows, objective) {
  const sign = objective?.direction === "maximize" ? -1 : 1;
  const cost = (row) =>
    row.objectives?.[objective?.name] == null
      ? [Infinity, 0]
      : [row.violation || 0, sign * row.objectives[objective.name]];
  return rows.toSorted((a, b) => cost(b)[0] - cost(a)[0] || cost(b)[1] - cost(a)[1]);
}

function chooseAxes(rows, { spec, objectives }) {
  const axes = [];
  for (const [name, variable] of Object.entries(spec.variables)) {
    for (let item = 0; item < (variable.size ?? 1) && axes.length < VARIABLE_AXES; item++) {
      const label = variable.size ? `${name}[${item}]` : name;
      const read = (row) => (variable.size ? row.variables[name][item] : row.variables[name]);
      const bound = (side) => (Array.isArray(side) ? side[item] : side);
      if (variable.type === "choice") axes.push(choiceAxis(label, read, variable.options));
      else if (variable.type === "bit") axes.push(choiceAxis(label, (row) => Number(read(row)), [0, 1]));
      else if (variable.around !== undefined) axes.push(numberAxis(label, read, extent(rows.map(read)), variable.log));
      else if ("low" in variable)
        axes.push(numberAxis(label, read, [bound(variable.low), bound(variable.high)], variable.log));
    }
  }
  const measured = (group, name) => {
    const read = (row) => (typeof row[group]?.[name] === "number" ? row[group][name] : null);
    const [low, high] = extent(rows.map(read));
    return { ...numberAxis(name, read, [low, high], low > 0 && high > 1000 * low), key: `${group}.${name}` };
  };
  const outputs = Object.entries(rows.at(-1)?.outputs ?? {}).filter(
    ([name, value]) => typeof value === "number" && name !== "value",
  );
  return [
    ...axes,
    ...outputs.slice(0, OUTPUT_AXES).map(([name]) => measured("outputs", name)),
    ...objectives.map(({ name }) => measured("objectives", name)),
  ];
}

function numberAxis(label, read, range, log) {
  const bend = log ? Math.log : (value) => value;
  const share = scale(
    range.map((end) => bend(end)),
    [0, 1],
  );
  const marks = range.map((end, place) => [place, number(end, 3)]);
  return { key: label, label, log, marks, place: (row) => (read(row) == null ? null : share(bend(read(row)))) };
}

function choiceAxis(label, read, choices) {
  const share = scale([0, choices.length - 1], [0, 1]);
  const marks = choices
    .map((choice, place) => [share(place), String(choice)])
    .filter((_, place) => place % Math.ceil(choices.length / 12) === 0);
  return { key: label, label, marks, place: (row) => share(choices.indexOf(read(row))) };
}
