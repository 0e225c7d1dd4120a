// Scales, colours and the frame that the SVG charts share.

import { h, put, svg } from "../dom.js";
import { number, shorten } from "../format.js";

const PALETTE = ["#5b9cf0", "#f2994a", "#b48cf2", "#ee7fa8", "#9bbf3b", "#45bcdc", "#d9b327", "#e8776b"];

export const islandColour = (island) => PALETTE[island % PALETTE.length];

export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : [0, 1];
}

export function padded([low, high], share = 0.05) {
  const margin = Math.max((high - low) * share, Math.abs(high) * 1e-9) || 1;
  return [low - margin, high + margin];
}

export const scale =
  ([low, high], [from, to]) =>
  (value) =>
    from + (high > low ? (value - low) / (high - low) : 0.5) * (to - from);

/** About `wanted` round values in a range. */
export function ticks([low, high], wanted) {
  const rough = (high - low) / Math.max(wanted, 2);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * 1.3 >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, place) => (first + place) * step);
}

export const tickLabel = (value) => number(value, 11);

/** An element that calls `draw(width)` for its contents whenever its width changes, and on `redraw()`. */
export function responsive(draw, kind = "") {
  const element = h("div", { class: `chart ${kind}` });
  let drawnAt = 0;
  function redraw() {
    drawnAt = element.clientWidth;
    const focused = element.contains(document.activeElement);
    if (drawnAt) put(element, draw(drawnAt));
    if (focused) element.firstChild?.focus({ preventScroll: true });
  }
  onResize(element, () => element.clientWidth !== drawnAt && redraw());
  return { element, redraw };
}

/** Waits for the next frame, because drawing changes the size that is being observed. */
export const onResize = (element, react) => new ResizeObserver(() => requestAnimationFrame(react)).observe(element);

/** The grid and labels of a scatter chart, with the scales that place points in it. */
export function frame(width, height, across, up) {
  const upTicks = ticks(up.range, height / 60);
  const left = 30 + 7 * Math.max(...upTicks.map((value) => tickLabel(value).length), 1);
  const [right, top, bottom] = [width - 14, 8, height - 42];
  const x = scale(across.range, [left, right]);
  const y = scale(up.range, [bottom, top]);
  const text = (attributes, label) => svg("text", { "text-anchor": "middle", ...attributes }, label);
  const parts = [
    ticks(across.range, width / 110).map((value) => [
      svg("line", { class: "grid", x1: x(value), x2: x(value), y1: top, y2: bottom }),
      text({ x: x(value), y: bottom + 16 }, tickLabel(value)),
    ]),
    upTicks.map((value) => [
      svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
      text({ x: left - 7, y: y(value) + 4, "text-anchor": "end" }, tickLabel(value)),
    ]),
    text({ class: "title", x: (left + right) / 2, y: height - 5 }, shorten(across.label, 44)),
    text({ class: "title", transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }, shorten(up.label, 44)),
  ];
  return { x, y, parts };
}
