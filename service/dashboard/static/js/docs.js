// The page at /docs, written from the OpenAPI description.

import { card, h, put, table } from "./dom.js";

const TONES = { get: "running", post: "succeeded", delete: "failed" };

const main = document.querySelector("main");
show(await (await fetch("openapi.json")).json());

function show({ info, paths, components }) {
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => route(method, path, operation)),
  );
  const schemas = Object.entries(components?.schemas ?? {}).map(([name, schema]) =>
    h(
      "details",
      { id: name },
      h("summary", {}, h("code", {}, name)),
      h("div", { class: "stack" }, h("p", {}, schema.description), properties(schema)),
    ),
  );
  main.classList.add("reference");
  put(
    main,
    h("h1", {}, "HTTP API"),
    h(
      "p",
      {},
      info.description,
      " Send the token as ",
      h("code", {}, "Authorization: Bearer TOKEN"),
      ". Programs can read ",
      h("a", { href: "openapi.json" }, "openapi.json"),
      ".",
    ),
    card("Routes", null, routes),
    card("Shapes", null, schemas),
  );
  const reveal = () => document.getElementById(decodeURIComponent(location.hash.slice(1)))?.setAttribute("open", "");
  addEventListener("hashchange", reveal);
  reveal();
}

function route(method, path, { summary, description, parameters = [], requestBody, responses }) {
  const shape = (part) =>
    Object.entries(part.content ?? {}).map(([media, { schema }]) => h("div", {}, schema?.$ref ? type(schema) : media));
  const rows = [
    ...parameters.map((parameter) => [
      h("code", {}, parameter.name),
      [type(parameter.schema), ` in the ${parameter.in}`],
      notes({ ...parameter.schema, ...parameter }, parameter.required),
    ]),
    ...(requestBody ? [["body", shape(requestBody), requestBody.description]] : []),
    ...Object.entries(responses).map(([status, response]) => [
      `reply ${status}`,
      shape(response),
      response.description,
    ]),
  ];
  return h(
    "details",
    {},
    h(
      "summary",
      {},
      h("span", { class: `badge ${TONES[method]}` }, method.toUpperCase()),
      h("code", {}, path),
      h("span", { class: "faint" }, description?.split(/(?<=\.)\s/)[0] ?? summary),
    ),
    h("div", { class: "stack" }, h("p", {}, description), table(["Part", "Type", "Meaning"], rows)),
  );
}

function properties(schema) {
  if (!schema.properties) return h("p", {}, type(schema));
  const rows = Object.entries(schema.properties).map(([name, part]) => [
    h("code", {}, name),
    type(part),
    notes(part, schema.required?.includes(name)),
  ]);
  return table(["Key", "Type", "Meaning"], rows);
}

function notes(schema, required) {
  return [
    schema.description,
    required ? "Required." : schema.default != null && `Default: ${JSON.stringify(schema.default)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function type(schema = {}) {
  const forms = schema.anyOf ?? schema.oneOf;
  if (schema.$ref) {
    const name = schema.$ref.split("/").pop();
    return h("a", { href: `#${encodeURIComponent(name)}` }, name);
  }
  if (forms)
    return forms.filter((form) => form.type !== "null").map((form, place) => [place > 0 && " or ", type(form)]);
  if (schema.enum || "const" in schema)
    return (schema.enum ?? [schema.const]).map((value) => JSON.stringify(value)).join(", ");
  if (schema.type === "array") return ["list of ", type(schema.items)];
  if (typeof schema.additionalProperties === "object") return ["table of ", type(schema.additionalProperties)];
  return schema.type ?? "anything";
}
