import { card, h, put } from "../dom.js";
import { count, shorten } from "../format.js";

/** Failed evaluations by cause. Entries are updated in place, so that an open traceback stays open. */
export function failuresPanel() {
  const list = h("div", { class: "stack" });
  const element = card("Failures", null, list);
  const entries = new Map();

  function show(causes) {
    element.hidden = !causes.length;
    const keys = causes.map(({ failure, cause, count: times }) => {
      const key = `${failure}: ${cause}`;
      if (!entries.has(key)) {
        const lastLine = shorten((cause ?? "").trim().replace(/^(.*; it last printed:)[^]*\n/, "$1 ").split("\n").pop(), 160);
        const summary = h("summary", {}, h("span", { class: "badge failed" }), " ", lastLine);
        entries.set(key, list.appendChild(h("details", {}, summary, h("pre", { tabindex: 0 }, cause))));
      }
      put(entries.get(key).querySelector(".badge"), `${count(times)} × ${failure}`);
      return key;
    });
    for (const [key, entry] of entries) if (!keys.includes(key) && entries.delete(key)) entry.remove();
  }
  return { element, show };
}
