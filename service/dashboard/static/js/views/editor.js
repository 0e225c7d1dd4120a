import { get, post, reason, Refusal, request, specText } from "../api.js";
import { h, options, put } from "../dom.js";

const JOB = "job";
const DRAFT = "islands-draft";
const STARTER = `name = "first try"
minimize = "sum(100 * (x[1:] - x[:-1]^2)^2 + (1 - x[:-1])^2)"

[variables]
x = { type = "real", low = -5, high = 5, size = 10 }

[stop]
evaluations = 100_000
`;

export async function editorView(main, copyOf, signal) {
  // Name to {text} or, for a file from the user's disk, {blob}. The first entry is the job itself.
  let sheets;
  let open = JOB;
  let examples = [];

  const chooser = h("select", { onchange: () => load(examples[chooser.value]) });
  const tabs = h("div", { class: "tabs" });
  const area = h("textarea", { spellcheck: "false", wrap: "off", autocapitalize: "off", oninput: edited });
  const alert = h("p", { class: "banner failed", role: "alert", hidden: true });
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: addFiles });
  const button = h("button", { class: "primary" }, "Submit");
  const form = h(
    "form",
    {
      class: "card editor",
      onsubmit: submit,
      onkeydown: (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit(),
    },
    h(
      "div",
      { class: "row spread" },
      tabs,
      h("button", { type: "button", onclick: () => picker.click() }, "Add files…"),
      picker,
    ),
    area,
    alert,
    h("div", { class: "row" }, button, h("span", { class: "faint" }, "TOML or JSON. Ctrl+Enter submits.")),
  );
  document.title = "New job · Islands";
  put(main, h("div", { class: "row spread" }, h("h1", {}, "New job"), h("label", {}, "Start from", chooser)), form);

  function load({ job, files }) {
    sheets = new Map([[JOB, { text: job }], ...Object.entries(files).map(([name, file]) => [name, { ...file }])]);
    alert.hidden = true;
    area.ariaInvalid = null;
    show(JOB);
  }

  function show(name) {
    open = name;
    const { text, blob } = sheets.get(name);
    area.value = text ?? `${blob.size.toLocaleString("en-US")} bytes, sent as they are.`;
    area.readOnly = text == null;
    area.ariaLabel = name === JOB ? "Job" : name;
    area.setSelectionRange(0, 0);
    const tab = (label) =>
      h(
        "button",
        { type: "button", "aria-current": label === open && "true", onclick: () => (show(label), area.focus()) },
        label,
      );
    put(tabs, [...sheets.keys()].map(tab));
  }

  function edited() {
    sheets.get(open).text = area.value;
    const files = [...sheets].filter(([name, sheet]) => name !== JOB && !sheet.blob);
    try {
      sessionStorage.setItem(DRAFT, JSON.stringify({ job: sheets.get(JOB).text, files: Object.fromEntries(files) }));
    } catch {
      sessionStorage.removeItem(DRAFT); // too big to keep, and an older draft would mislead
    }
  }

  function addFiles() {
    for (const blob of picker.files) if (blob.name !== JOB) sheets.set(blob.name, { blob });
    picker.value = "";
    show(open);
  }

  async function submit(event) {
    event.preventDefault();
    if (button.disabled) return;
    button.disabled = true;
    try {
      const files = {};
      for (const [name, { text, blob, executable }] of [...sheets].slice(1)) {
        const { id } = await (await request("v1/files", { method: "POST", body: blob ?? text })).json();
        files[name] = { upload: id, executable: executable ?? (await blob.slice(0, 2).text()) === "#!" };
      }
      const job = await (await post("v1/editor", { text: sheets.get(JOB).text, files })).text();
      const { id } = await (await post("v1/jobs", job)).json();
      location.hash = `#/jobs/${id}`;
    } catch (error) {
      complain(error);
    } finally {
      button.disabled = false;
    }
  }

  function complain(error) {
    const message = error instanceof Refusal ? error.message : reason(error);
    put(alert, error.field && [h("strong", { class: "mono" }, error.field), ": "], message).hidden = false;
    show(JOB);
    area.ariaInvalid = "true";
    const line = findLine(area.value, error.field, message);
    if (line < 0) return;
    const lines = area.value.split("\n");
    const start = lines.slice(0, line).reduce((length, text) => length + text.length + 1, 0);
    area.focus();
    area.setSelectionRange(start, start + lines[line].length);
    area.scrollTop = (line / lines.length) * area.scrollHeight - area.clientHeight / 2;
  }

  const draft = JSON.parse(sessionStorage.getItem(DRAFT));
  examples = [...(draft ? [{ ...draft, name: "your last edit" }] : []), { name: "a formula", job: STARTER, files: {} }];
  if (!copyOf) load(examples[0]);
  try {
    if (copyOf) {
      examples.unshift({
        name: `job ${copyOf}`,
        job: await specText(`v1/jobs/${encodeURIComponent(copyOf)}`, signal),
        files: {},
      });
      load(examples[0]);
    }
    examples.push(...(await get("static/examples.json", signal)).examples);
  } catch (error) {
    if (signal.aborted) return;
    if (!sheets) load(examples[0]);
    complain(error);
  }
  put(chooser, options(examples.map((example) => example.name)));
}

/** The line, from 0, that a syntax error names, or the last one reached by following a field's keys down the text. */
function findLine(text, field, message) {
  if (!field) return Number(message.match(/line (\d+)/)?.[1] ?? 0) - 1;
  const lines = text.split("\n").map((line) => line.replace(/^\s*#.*/, ""));
  let found = -1;
  for (const key of field.split(".").filter((part) => /^\D\w*$/u.test(part) && /^\w/.test(part))) {
    const asKey = new RegExp(`(^|[\\s{,.["])${key}"?\\s*[=:.\\]]`);
    const line = lines.findIndex((candidate, place) => place >= found && asKey.test(candidate));
    if (line >= 0) found = line;
  }
  return found;
}
