import { extent, frame, padded, responsive } from "../charts/axes.js";
import { card, h, put, svg } from "../dom.js";
import { count } from "../format.js";

const KINDS = {
  tour: { title: "Tour", draw: drawTour, caption: ({ points }) => `${count(points.length)} stops.` },
  fit: {
    title: "Formula against the data",
    draw: drawFit,
    caption: () => "Each point is a row. A perfect formula puts them all on the dashed line.",
  },
};

/** The drawing of one solution that a ready-made problem offers. */
export function picturePanel() {
  let picture;
  const chart = responsive((width) => KINDS[picture.type].draw(picture, width));
  const element = h("div", { hidden: true });

  function show(data, solution) {
    const kind = KINDS[data?.type];
    element.hidden = !kind || !solution;
    if (element.hidden) return;
    picture =
      data.type === "tour" ? { ...data, points: solution.variables.tour.map((stop) => data.points[stop]) } : data;
    if (!element.firstChild)
      put(element, card(kind.title, null, chart.element, h("p", { class: "faint" }, kind.caption(data))));
    chart.redraw();
  }
  return { element, show };
}

function drawTour({ points }, width) {
  const [[west, east], [south, north]] = [0, 1].map((axis) => padded(extent(points.map((point) => point[axis])), 0.03));
  const zoom = Math.min(width / (east - west), 420 / (north - south));
  const height = Math.max(zoom * (north - south), 24);
  const places = points.map(([x, y]) =>
    [width / 2 + zoom * (x - (west + east) / 2), height / 2 - zoom * (y - (south + north) / 2)].map((value) =>
      value.toFixed(1),
    ),
  );
  return svg(
    "svg",
    { width, height, role: "img", "aria-label": "The tour" },
    svg("polygon", { class: "route", points: places.join(" ") }),
    points.length <= 2000 &&
      svg("path", {
        class: "stops",
        "stroke-width": points.length > 300 ? 2.5 : 5,
        d: places.map((place) => `M${place}h0`).join(""),
      }),
  );
}

function drawFit({ target, actual, predicted }, width) {
  const [low, high] = extent(actual);
  const across = { label: `${target} in the data`, range: padded([low, high]) };
  const up = { label: `${target} by the formula`, range: padded(extent([low, high, ...extent(predicted)])) };
  const { x, y, parts } = frame(width, 340, across, up);
  return svg(
    "svg",
    { width, height: 340, role: "img", "aria-label": "The formula's values against the data" },
    parts,
    actual.map(
      (value, row) =>
        predicted[row] != null && svg("circle", { class: "point", cx: x(value), cy: y(predicted[row]), r: 2.5 }),
    ),
    svg("line", { class: "perfect", x1: x(low), y1: y(low), x2: x(high), y2: y(high) }),
  );
}
