// Chooses the view for the address. A view fills <main>, and stops its work when `signal` aborts.

import { post, session } from "./api.js";
import { put } from "./dom.js";
import { editorView } from "./views/editor.js";
import { jobView } from "./views/job.js";
import { jobsView } from "./views/jobs.js";
import { signInView } from "./views/sign-in.js";
import { workersView } from "./views/workers.js";

const main = document.querySelector("main");
const signOut = document.getElementById("sign-out");
let leave = new AbortController();

async function route() {
  leave.abort();
  const { signal } = (leave = new AbortController());
  const problem = location.hash.startsWith("#code=") ? await redeem(location.hash.slice("#code=".length)) : null;
  if (signal.aborted) return;

  const [path, query] = location.hash.slice(1).split("?");
  const [, page = "", id] = path.split("/");
  const params = new URLSearchParams(query);
  for (const link of document.querySelectorAll(".top nav a")) {
    link.ariaCurrent =
      session.token() && link.getAttribute("href") === `#/${page === "jobs" ? "" : page}` ? "page" : null;
  }
  document.getElementById("offline").hidden = true;
  signOut.hidden = !session.token();
  document.title = "Islands";
  put(main).focus({ preventScroll: true });
  scrollTo(0, 0);

  if (!session.token()) signInView(main, problem, route);
  else if (page === "jobs" && /^[\w-]+$/.test(id ?? "")) jobView(main, id, signal);
  else if (page === "workers") workersView(main, signal);
  else if (page === "new") editorView(main, params.get("from"), signal);
  else jobsView(main, params, signal);
}

/** Trades a link's code for the token, and returns what went wrong, if anything. */
async function redeem(code) {
  history.replaceState(null, "", "#/");
  try {
    session.begin((await (await post("sign-in", { code }, { token: null })).json()).token);
  } catch {
    return "That link has been used, or has expired.";
  }
}

signOut.addEventListener("click", session.end);
addEventListener("signed-out", route);
addEventListener("hashchange", route);
route();
