// Line charts, drawn by uPlot. Drag to zoom, and double-click to zoom out.

import { h } from "../dom.js";
import { compact, count, number } from "../format.js";
import { extent, onResize, padded, tickLabel, ticks } from "./axes.js";

const scheme = matchMedia("(prefers-color-scheme: dark)");
const themed = (colour) => () =>
  colour.startsWith("--") ? getComputedStyle(document.body).getPropertyValue(colour) : colour;

/** `draw` takes {across, x, series: [{label, colour, values, width, dash}], band, log}; `band` fills the last two. */
export function lineChart(label, height, signal) {
  const element = h("div", { class: "chart", role: "img", "aria-label": label });
  let plot;
  let layout;
  let shown;
  let zoomed = false;

  function draw(chart) {
    // Logarithms go on a linear axis, since scores can span more decades than uPlot's log scale does.
    const floor = (values) => extent(values.filter((value) => value > 0))[0];
    const least = chart.log
      ? Math.min(...chart.series.map(({ values }) => (values.some((value) => value > 0) ? floor(values) : 1)))
      : 0;
    const place = (value) => (value == null || !chart.log ? value : value ? Math.log10(value) : Math.log10(least) - 1);
    const data = [chart.x, ...chart.series.map(({ values }) => values.map(place))];
    shown = chart.series;
    element.dataset.points = chart.x.length;
    const wanted = JSON.stringify([chart.log, chart.series.map((series) => series.label)]);
    if (wanted !== layout) {
      [layout, zoomed] = [wanted, false];
      plot?.destroy();
      plot = new uPlot(settings(chart), data, element);
    }
    plot.setData(data, !zoomed);
  }

  function settings({ across, series, band, log }) {
    const axis = {
      stroke: themed("--faint"),
      grid: { stroke: themed("--line"), width: 1 },
      ticks: { show: false },
      font: "11.5px system-ui, sans-serif",
    };
    const splits = (_, __, low, high) =>
      ticks([low, high], height / 60).filter((tick) => !log || high - low < 2 || Number.isInteger(tick));
    const upLabel = log ? (tick) => number(10 ** tick, 2) : tickLabel;
    return {
      width: element.clientWidth,
      height,
      scales: { x: { time: false }, y: { range: (_, low, high) => padded(low == null ? [0, 1] : [low, high]) } },
      axes: [
        {
          ...axis,
          size: 30,
          space: 70,
          values: (_, marks) => marks.map((mark) => (Number.isInteger(mark) ? compact(mark) : "")),
        },
        {
          ...axis,
          splits,
          values: (_, marks) => marks.map(upLabel),
          size: (_, labels) => 16 + 7 * Math.max(3, ...(labels ?? []).map((text) => text.length)),
        },
      ],
      series: [
        { label: across, value: (self, value) => count(value ?? self.data[0].at(-1) ?? 0) },
        ...series.map(({ label, colour, width = 1, dash }, place) => ({
          label,
          width,
          dash,
          stroke: themed(colour),
          spanGaps: true,
          points: { show: (self) => self.data[0].length < 3 },
          value: (_, __, ___, row) =>
            number(row == null ? shown[place].values.findLast((value) => value != null) : shown[place].values[row], 5),
        })),
      ],
      bands: band ? [{ series: [series.length, series.length - 1], fill: "#14a39433" }] : [],
      cursor: { y: false },
      hooks: {
        setSelect: [() => (zoomed = true)],
        ready: [(self) => self.over.addEventListener("dblclick", () => (zoomed = false))],
      },
    };
  }

  onResize(
    element,
    () =>
      element.clientWidth &&
      plot?.width !== element.clientWidth &&
      plot?.setSize({ width: element.clientWidth, height }),
  );
  scheme.addEventListener("change", () => plot?.redraw(), { signal });
  signal.addEventListener("abort", () => plot?.destroy());
  return { element, draw };
}
