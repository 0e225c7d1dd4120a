import { post, reason, request } from "../api.js";
import { h, put } from "../dom.js";
import { isActive } from "../format.js";

const STOPS = ["evaluations", "generations", "seconds", "target", "stagnation"];

/** The buttons of a job. `changed` is called after one has taken effect, and `complain` with what went wrong. */
export function actionsPanel(path, first, changed, complain) {
  let status = first;
  const attempt = (action) => () => action().catch((error) => complain(reason(error)));
  const button = (label, action, kind) => h("button", { class: kind, onclick: attempt(action) }, label);

  const cancel = button("Cancel", () => post(`${path}/cancel`));
  const resume = button("Resume", askStop, "primary");
  const remove = button("Delete", askDelete, "danger");
  const downloads = { "Result (JSON)": "result", "History (CSV)": "history.csv", "Population (CSV)": "population.csv" };
  if (first.spec.evaluator) downloads["Evaluations (CSV)"] = "evaluations.csv";
  if (first.objectives.length > 1) downloads["Front (CSV)"] = "front.csv";
  const copy = h("a", { class: "button", href: `#/new?from=${first.id}` }, "Edit a copy");
  const element = h("div", { class: "row" }, cancel, resume, button("Download", askDownload), copy, remove);

  async function askStop() {
    const stop = { ...first.spec.stop };
    // A stop that was met would end the job again at once.
    if (status.stop_reason === "target") delete stop.target;
    else if (status.stop_reason) stop[status.stop_reason] = 2 * stop[status.stop_reason] || 1;
    const inputs = STOPS.map((name) => h("input", { name, type: "number", step: "any", value: stop[name] }));
    const fields = inputs.map((input) => h("label", {}, input.name, input));
    ask(
      "Resume",
      [
        h("p", {}, "The job goes on until the first of these is met. They are totals, and count what it has done."),
        fields,
      ],
      "Resume",
      async () => {
        const given = inputs.filter((input) => input.value !== "").map((input) => [input.name, input.valueAsNumber]);
        await post(`${path}/resume`, { stop: Object.fromEntries(given) });
        changed();
      },
    );
  }

  async function askDelete() {
    ask(
      "Delete this job?",
      h("p", {}, "Its result, history and evaluations are removed for good."),
      "Delete",
      async () => {
        await request(path, { method: "DELETE" });
        location.hash = "#/";
      },
    );
  }

  async function askDownload() {
    const chooser = h(
      "select",
      {},
      Object.entries(downloads).map(([label, value]) => h("option", { value }, label)),
    );
    ask("Download", h("label", {}, "What", chooser), "Download", async () => {
      const reply = await request(`${path}/${chooser.value}`);
      const href = URL.createObjectURL(await reply.blob());
      h("a", { href, download: `${first.id}-${chooser.value.replace(/^result$/, "result.json")}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    });
  }

  function show(latest) {
    status = latest;
    const hadFocus = document.activeElement === cancel;
    cancel.hidden = !isActive(status);
    resume.hidden = remove.hidden = isActive(status);
    if (hadFocus && cancel.hidden) resume.focus();
  }
  return { element, show };
}

/** A dialog that stays open, and says why, if its action fails. */
function ask(title, body, verb, action) {
  const alert = h("p", { class: "banner failed", role: "alert", hidden: true });
  const confirm = h("button", { class: verb === "Delete" ? "danger" : "primary" }, verb);
  const close = h("button", { type: "button", autofocus: verb === "Delete", onclick: () => dialog.close() }, "Close");

  async function submit(event) {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await action();
      dialog.close();
    } catch (error) {
      put(alert, reason(error)).hidden = false;
      confirm.disabled = false;
    }
  }

  const form = h(
    "form",
    { class: "stack", onsubmit: submit },
    h("h2", {}, title),
    body,
    alert,
    h("div", { class: "row" }, confirm, close),
  );
  const dialog = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  document.querySelector("main").append(dialog);
  dialog.showModal();
}
