"use strict";
// All that comes from the model or the user enters the page as text, never as markup.
const byId = (id) => document.getElementById(id);
const inputs = new Map();
let api;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function ask(route, question) {
  const token = byId("token").value.trim();
  const response = await fetch(route, {
    method: question ? "POST" : "GET",
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    body: JSON.stringify(question),
  });
  const reply = await response.json();
  if (!response.ok) throw { ...reply, status: response.status };
  return reply;
}

function field(name, cell, example, place) {
  const kind = cell["x-kind"];
  const input = element("input", { placeholder: cell.description, title: cell.description });
  const choices = kind === "boolean" ? ["true", "false"] : cell.examples;
  if (kind === "number") Object.assign(input, { type: "number", step: "any" });
  if (choices) input.setAttribute("list", `choices${place}`);
  input.value = example ?? "";
  inputs.set(name, input);
  const options = (choices ?? []).map((value) => element("option", { value }));
  return element("div", {},
    element("label", {}, name, input), element("datalist", { id: `choices${place}` }, ...options));
}

async function open() {
  api = await ask("openapi.json");
  const row = api.components.schemas.Row;
  const example = row.examples?.[0] ?? Object.fromEntries(row.required.map((own) => [own, null]));
  document.title = document.querySelector("h1").textContent = api.info.title;
  byId("fields").replaceChildren(
    ...row.required.map((name, place) => field(name, row.properties[name], example[name], place)));
  byId("routes").replaceChildren(...Object.entries(api.paths).map(([path, methods]) => {
    const [[method, { summary }]] = Object.entries(methods);
    return element("tr", {}, element("td", {}, `${method.toUpperCase()} ${path}`), element("td", {}, summary));
  }), element("tr", {}, element("td", {}, "GET /openapi.json"), element("td", {}, "All of this, as OpenAPI.")));
  const body = JSON.stringify({ rows: [example] }).replaceAll("'", "\\u0027");
  const header = api.security.length ? ' -H "Authorization: Bearer $HEDGEROW_TOKEN"' : "";
  byId("call").textContent = `curl ${new URL("predict", location.href)}${header} --json '${body}'`;
  byId("entry").hidden = true;
  byId("model").hidden = false;
}

const percent = (share) => `${(100 * share).toFixed(1)}%`;
const figure = (number) =>
  number.toLocaleString("en", Math.abs(number) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });

function bars(lines, longest) {
  return element("div", { className: "bars" }, ...lines.flatMap(([label, size, text]) => {
    const bar = element("i", { className: size < 0 ? "against" : "" });
    bar.style.width = `${100 * Math.abs(size) / longest}%`;
    return [element("span", {}, label), element("span", {}, bar), element("span", {}, text)];
  }));
}

function reasons({ prediction, probability, usual, reasons, others }) {
  const isClass = probability !== null;
  const signed = (effect) => (effect > 0 ? "+" : "") + (isClass ? (100 * effect).toFixed(1) : figure(effect));
  const lines = [...reasons.map((own) => [`${own.column}: ${own.value}`, own.effect]), ["all others", others]];
  const start = isClass
    ? `A typical row has a ${percent(usual)} chance of “${prediction}”. These move it, in points:`
    : `A typical row gets ${figure(usual)}. These move it:`;
  return [
    element("h3", {}, "Reasons"),
    element("p", { className: "soft" }, start),
    bars(lines.map(([label, effect]) => [label, effect, signed(effect)]),
      Math.max(1e-12, ...lines.map(([, effect]) => Math.abs(effect)))),
  ];
}

function show(reply) {
  const [prediction] = reply.predictions;
  const isNumber = !reply.classes && typeof prediction === "number";
  const shares = (reply.classes?.flat() ?? [])
    .map((label, at) => [String(label), reply.probabilities[0][at], percent(reply.probabilities[0][at])])
    .sort((first, second) => second[1] - first[1]);
  byId("result").replaceChildren(
    element("p", { className: "soft" }, "Prediction"),
    element("p", { id: "answer" }, isNumber ? figure(prediction) : String(prediction)),
    bars(shares.slice(0, 6), 1),
    ...(reply.explanations ? reasons(reply.explanations[0]) : []),
    ...reply.notices.map((notice) => element("p", { className: "warn" }, notice)));
  byId("result").hidden = false;
}

function reset() {
  byId("result").hidden = true;
  byId("problem").textContent = "";
  inputs.forEach((input) => input.removeAttribute("aria-invalid"));
}

byId("row").onreset = byId("row").oninput = reset;
byId("row").onsubmit = async (event) => {
  event.preventDefault();
  reset();
  const cell = (input) => input.value === "" ? null : input.type === "number" ? input.valueAsNumber : input.value;
  const rows = [Object.fromEntries([...inputs].map(([name, input]) => [name, cell(input)]))];
  try {
    show(await (api.paths["/explain"] ? ask("explain", { rows, reasons: 5 }) : ask("predict", { rows })));
  } catch (error) {
    byId("problem").textContent = error.detail ?? "The server did not answer.";
    inputs.get(error.column)?.setAttribute("aria-invalid", "true");
  }
};
byId("entry").onsubmit = (event) => {
  event.preventDefault();
  open().catch(() => { byId("wrong").textContent = "That is not the token."; });
};
open().catch((error) => {
  if (error.status === 401) byId("entry").hidden = false;
  else document.body.append(element("p", { className: "warn" }, error.detail ?? "The server did not answer."));
});
