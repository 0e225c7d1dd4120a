import { islandColour, responsive } from "../charts/axes.js";
import { card, h, render, svg, table } from "../dom.js";
import { count, number } from "../format.js";

const SHOWN_EDGES = 1500;
const SHOWN_ISLANDS = 256;
const HEIGHT = 210;

/** The topology at the latest migration, and each island's figures. */
export function islandsPanel(spec) {
  const { count: islands, size, topology, interval, migrants } = spec.islands;
  let edges = [];
  const chart = responsive(draw);
  const figures = h("div", { class: "scroll" });
  const migrates = islands > 1 && migrants > 0 && topology !== "none";
  const moves = migrates
    ? `; ${topology} topology, ${count(migrants)} to each neighbour every ${count(interval)} generations`
    : "";
  const methods = [spec.algorithm]
    .flat()
    .map((algorithm) => algorithm.name)
    .join(", ");
  const caption = h(
    "p",
    { class: "faint" },
    `${methods} on ${count(islands)} ${islands > 1 ? "islands" : "island"} of ${count(size)}${moves}.`,
  );
  const element = card("Islands", null, caption, islands > 1 && [chart.element, figures]);

  function draw(width) {
    const hub = topology === "star" && islands > 3 ? 1 : 0;
    const radius = Math.max(Math.min(14, 200 / islands), 1.5);
    const centres = Array.from({ length: islands }, (_, island) => {
      const angle = (2 * Math.PI * (island - hub)) / (islands - hub);
      const reach = island < hub ? 0 : HEIGHT / 2 - 16;
      return [
        width / 2 + Math.min(1.5, width / HEIGHT) * reach * Math.sin(angle),
        HEIGHT / 2 - reach * Math.cos(angle),
      ];
    });

    function edge([from, to]) {
      const [[x1, y1], [x2, y2]] = [centres[from], centres[to]];
      const gap = Math.min((radius + 3) / Math.hypot(x2 - x1, y2 - y1), 0.4);
      // Each arrow bows to its own left, which keeps the two directions of a link apart.
      const along = (share, bow) => [
        x1 + share * (x2 - x1) + bow * (y2 - y1),
        y1 + share * (y2 - y1) - bow * (x2 - x1),
      ];
      return svg("path", {
        class: "edge",
        d: `M${along(gap, 0.03)}Q${along(0.5, 0.12)} ${along(1 - gap, 0.03)}`,
        "marker-end": islands <= 32 && "url(#arrow)",
      });
    }

    const arrow = {
      id: "arrow",
      viewBox: "0 0 8 8",
      refX: 7,
      refY: 4,
      markerWidth: 6,
      markerHeight: 6,
      orient: "auto",
    };
    return svg(
      "svg",
      {
        width,
        height: HEIGHT,
        role: "img",
        "aria-label": `${islands} islands with ${edges.length} routes of migration`,
      },
      svg("marker", arrow, svg("path", { class: "arrow", d: "M0 0L8 4L0 8Z" })),
      edges.filter((_, place) => place % Math.ceil(edges.length / SHOWN_EDGES) === 0).map(edge),
      centres.map(([cx, cy], island) => [
        svg("circle", { cx, cy, r: radius, fill: islandColour(island) }),
        radius > 8 && svg("text", { class: "island", x: cx, y: cy + 4, "text-anchor": "middle" }, island),
      ]),
    );
  }

  function row({ island, best, mean, immigrants }) {
    const swatch = h("span", { class: "swatch" });
    swatch.style.background = islandColour(island);
    return [[swatch, island], number(best, 5), number(mean, 5), count(immigrants)];
  }

  return {
    element,
    showTopology(data) {
      edges = data.edges;
      chart.redraw();
    },
    showFigures: (entries) =>
      render(figures, entries.slice(0, SHOWN_ISLANDS), (shown) =>
        table(["Island", "Best", "Mean", "Immigrants"], shown.map(row), "figures"),
      ),
  };
}
