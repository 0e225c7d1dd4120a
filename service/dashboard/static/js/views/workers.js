import { get, repeat } from "../api.js";
import { bar, card, h, put, render, table, tile } from "../dom.js";
import { count, number } from "../format.js";

export const busyTile = ({ busy, total }) =>
  tile("Workers busy", `${count(busy)} of ${count(total)}`, bar(total && busy / total, "Workers busy"));

export function workersView(main, signal) {
  const tiles = h("div", { class: "tiles" });
  const machines = h("div", { class: "scroll" });
  const join = `ISLANDS_TOKEN=… islands worker ${new URL(".", location.href).href.replace(/\/$/, "")}`;
  document.title = "Workers · Islands";
  put(
    main,
    h("h1", {}, "Workers"),
    tiles,
    card("Machines", null, machines),
    card(
      "Add a machine",
      null,
      h(
        "p",
        {},
        "Start the controller with ",
        h("code", {}, "--host"),
        " set to an address that the other machine can reach, and run this there, with that address:",
      ),
      h("pre", {}, join),
    ),
  );

  const row = (node) => [
    node.host,
    [`${node.busy} of ${node.workers}`, bar(node.workers && node.busy / node.workers, "Workers busy")],
    number(node.gpus),
    `${number(node.memory_gb, 3)} GB`,
  ];

  async function refresh() {
    const cluster = await get("v1/workers", signal);
    render(tiles, cluster, () => [busyTile(cluster), tile("Machines", count(cluster.nodes.length))]);
    render(machines, cluster.nodes, (nodes) =>
      cluster.total
        ? table(["Host", "Busy", "GPUs", "Memory"], nodes.map(row))
        : h("p", { class: "empty" }, "There are no workers, so jobs wait."),
    );
  }
  repeat(refresh, 1.5, signal);
}
