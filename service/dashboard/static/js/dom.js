// Elements are built here and nowhere else. Strings become text nodes, so no user's text is ever read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return put(element, ...children);
}

export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replaces an element's children. Lists are flattened, and null and false are left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

const shown = new WeakMap();

/** Rebuilds an element's children only if `data` has changed, so that a refresh disturbs no focus or selection. */
export function render(element, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(element) === key) return;
  shown.set(element, key);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  put(element, build(data));
  if (focused) element.querySelector(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

export const card = (title, tools, ...children) =>
  h(
    "section",
    { class: "card", "aria-label": title },
    h("div", { class: "row spread" }, h("h2", {}, title), tools),
    children,
  );

export const tile = (label, value, ...notes) =>
  h("div", { class: "card tile" }, h("span", {}, label), h("strong", {}, value), notes.map(asNote));

const asNote = (note) => (typeof note === "string" ? h("span", {}, note) : note);

export const badge = (state) => h("span", { class: `badge ${state}` }, state);

export const bar = (value, label, tone) =>
  h("progress", { value: value || 0, max: 1, class: tone, "aria-label": label });

export function table(header, rows, kind) {
  const cells = (row) =>
    h(
      "tr",
      {},
      row.map((cell) => h("td", {}, cell)),
    );
  const names = header.map((name) => h("th", { scope: "col" }, name));
  return h("table", { class: kind }, h("thead", {}, h("tr", {}, names)), h("tbody", {}, rows.map(cells)));
}

export const options = (labels) => labels.map((label, value) => h("option", { value }, label));
