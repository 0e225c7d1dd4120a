// Requests to the controller. The token travels only in a header, never in an address or a cookie.

const KEY = "islands-token";

export const session = {
  token: () => localStorage.getItem(KEY),
  begin: (token) => localStorage.setItem(KEY, token),
  end() {
    localStorage.removeItem(KEY);
    dispatchEvent(new Event("signed-out"));
  },
};

/** The controller's own refusal, as opposed to a lost connection. */
export class Refusal extends Error {
  constructor(status, error) {
    super(error?.message ?? `The controller answered ${status}.`);
    this.status = status;
    this.field = error?.field;
  }
}

export const reason = (error) =>
  error instanceof Refusal
    ? [error.field, error.message].filter(Boolean).join(": ")
    : "The controller does not answer.";

export async function request(path, { token = session.token(), headers, ...options } = {}) {
  const authorization = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(path, { ...options, headers: { ...authorization, ...headers }, cache: "no-store" });
  if (reply.ok) return reply;
  if (reply.status === 401 && token && token === session.token()) session.end();
  throw new Refusal(reply.status, (await reply.json().catch(() => null))?.error);
}

export const get = async (path, signal) => (await request(path, { signal })).json();

export function post(path, data, options = {}) {
  const body = typeof data === "string" ? data : JSON.stringify(data ?? {});
  return request(path, {
    method: "POST",
    body,
    ...options,
    headers: { "Content-Type": "application/json", ...options.headers },
  });
}

/** A job's settled spec as text. Numbers are kept as written, because a seed may have more digits than a double. */
export async function specText(path, signal) {
  const text = await (await request(path, { signal })).text();
  const asWritten = (_, value, context) =>
    typeof value === "number" && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  return JSON.stringify(JSON.parse(text, asWritten).spec, null, 2);
}

/** Yields server-sent events as {id, event, data}. EventSource cannot send the token in a header. */
export async function* events(path, lastId, signal) {
  const reply = await request(path, { signal, headers: lastId ? { "Last-Event-ID": lastId } : {} });
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const fields = Object.fromEntries(block.split("\n").map((line) => line.match(/^([^:]*):? ?(.*)/s).slice(1)));
      if (fields.data) yield { ...fields, data: JSON.parse(fields.data) };
    }
  }
}

/** Runs `step` again and again until `signal` aborts, resting while the tab is hidden and riding out restarts. */
export async function repeat(step, seconds, signal, refused) {
  const offline = document.getElementById("offline");
  while (!signal.aborted) {
    const start = performance.now();
    try {
      await step();
      offline.hidden = true;
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal && error.status < 500) return refused?.(error);
      offline.textContent = `${reason(error)} Trying again…`;
      offline.hidden = error.name === "AbortError";
    }
    // A slow reply earns a longer rest, so that watching a big job does not slow it.
    const rest = Math.max(1000 * seconds, Math.min(3 * (performance.now() - start), 5000 * seconds));
    await new Promise((resolve) => setTimeout(resolve, rest));
    while (document.hidden)
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}
