import { get, repeat } from "../api.js";
import { badge, bar, h, put, render, table, tile } from "../dom.js";
import { count, duration, headline, outlook, percent, when } from "../format.js";
import { busyTile } from "./workers.js";

const PAGE = 50;
const STATES = ["running", "queued", "succeeded", "failed", "cancelled"];

export function jobsView(main, params, signal) {
  const state = STATES.find((name) => name === params.get("state"));
  const offset = Math.max(parseInt(params.get("offset")) || 0, 0);
  const address = (name, from = 0) => `#/?${new URLSearchParams({ ...(name && { state: name }), offset: from })}`;
  const tab = (name) => h("a", { href: address(name), "aria-current": name === state && "true" }, name ?? "all");
  const tiles = h("div", { class: "tiles" });
  const list = h("div", { class: "stack" });
  document.title = "Jobs · Islands";
  put(
    main,
    h(
      "div",
      { class: "row spread" },
      h("h1", {}, "Jobs"),
      h("a", { class: "button primary", href: "#/new" }, "New job"),
    ),
    tiles,
    h(
      "section",
      { class: "card" },
      h("nav", { class: "tabs", "aria-label": "Filter by state" }, [undefined, ...STATES].map(tab)),
      list,
    ),
  );

  function pager({ jobs, total }) {
    const link = (label, from) => h("a", { class: "button", href: address(state, from), "data-key": label }, label);
    return h(
      "div",
      { class: "row spread" },
      h("span", { class: "faint" }, `${count(offset + 1)} to ${count(offset + jobs.length)} of ${count(total)}`),
      h(
        "div",
        { class: "row" },
        offset > 0 && link("Newer", Math.max(offset - PAGE, 0)),
        offset + PAGE < total && link("Older", offset + PAGE),
      ),
    );
  }

  async function refreshList() {
    const page = await get(`v1/jobs?limit=${PAGE}&offset=${offset}${state ? `&state=${state}` : ""}`, signal);
    render(list, page, () => (page.jobs.length ? [jobsTable(page.jobs), pager(page)] : nothing(state || offset)));
  }

  async function refreshTiles() {
    const total = async (name) => (await get(`v1/jobs?limit=1&state=${name}`, signal)).total;
    const figures = await Promise.all([total("running"), total("queued"), get("v1/workers", signal)]);
    render(tiles, figures, ([running, queued, cluster]) => [
      tile("Running", count(running)),
      tile("Queued", count(queued)),
      busyTile(cluster),
    ]);
  }

  repeat(() => Promise.all([refreshList(), refreshTiles()]), 1.5, signal);
}

function nothing(filtered) {
  const start = [
    "No jobs yet. ",
    h("a", { href: "#/new" }, "Start from an example"),
    ", or use ",
    h("code", {}, "islands submit"),
    ".",
  ];
  return h("p", { class: "empty" }, filtered ? "No jobs here." : start);
}

function jobsTable(jobs) {
  const row = (job) => [
    [
      h("a", { href: `#/jobs/${job.id}`, "data-key": job.id }, job.name?.trim() || "unnamed"),
      h("small", { class: "mono" }, job.id),
    ],
    badge(job.state),
    [bar(job.progress, "Progress", job.state), h("small", {}, `${percent(job.progress)} · ${outlook(job)}`)],
    [headline(job.best), job.best?.feasible === false && h("small", {}, "infeasible")],
    count(job.evaluations),
    duration(job.seconds),
    when(job.created),
  ];
  const element = table(
    ["Job", "State", "Progress", "Best", "Evaluations", "Time", "Submitted"],
    jobs.map(row),
    "jobs",
  );
  for (const cell of element.querySelectorAll("tr > :nth-child(n + 4)")) cell.classList.add("wide-only");
  return element;
}
