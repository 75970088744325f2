// Search and highlighting. The hub's text gets into the page through textContent alone.
"use strict";

const byId = (id) => document.getElementById(id);
const { map, heading, shapes, lines, routes, means } = JSON.parse(byId("data").textContent);
const [search, matches, picture] = [byId("search"), byId("matches"), document.querySelector("svg")];
const nodes = new Map(map.nodes.map((node) => [node.id, node]));
const ROLES = ["namespace", "cluster", "source", "repository", "peer", "grant", "secret", "object"];
const STATES = { inUse: "in use", permitted: "permitted", refused: "refused", unknown: "unknown" };

// As on a terminal, what would hide or reorder text is spelled out.
const plain = (text) =>
  text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
const spoken = (id) => id.replace("/", " ");
const labels = (node) => Object.entries(node.labels ?? {}).map((pair) => pair.join("="));
const facts = (node) => [node.address, node.description, ...(node.remarks ?? []), ...labels(node)].filter(Boolean);
const fragment = (id) => "#" + encodeURIComponent(id).replaceAll("%2F", "/");

function element(tag, text = "", ...children) {
  const made = document.createElement(tag);
  made.textContent = plain(text);
  made.append(...children);
  return made;
}

function chosen() {
  try {
    return nodes.get(decodeURIComponent(location.hash.slice(1)));
  } catch {
    return undefined;
  }
}

// A box that is clicked narrows the list to its nodes, until the next search.
let among = null;

function found() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const fits = (node) => {
    const health = map.health.filter((note) => note.node === node.id).flatMap((note) => [note.state, note.reason]);
    const text = [node.role, node.id, ...facts(node), ...health].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const rank = (node) => (words.includes(node.name.toLowerCase()) ? 0 : ROLES.length) + ROLES.indexOf(node.role);
  return (among ?? map.nodes.filter(fits)).toSorted((a, b) => rank(a) - rank(b));
}

function list() {
  const all = found();
  matches.replaceChildren(...all.map((node) => {
    const name = node.namespace ? `${node.namespace}/${node.name}` : node.name;
    const link = element("a", `${name} `, element("small", node.role));
    link.setAttribute("href", fragment(node.id));
    return element("li", "", link);
  }));
  byId("count").textContent = `${all.length} of ${map.nodes.length}`;
}

// It follows reaches, and not lines, so a grant that is shared leads to no other team.
function show() {
  const node = chosen();
  const lit = new Set();
  const rows = [];
  const lightNode = (id) => shapes.forEach((ids, index) => ids.includes(id) && lit.add(`s${index}`));
  map.reaches.forEach((reach, index) => {
    const isEnd = node && (node.id === reach.target || node.id === `Namespace/${reach.team}`);
    const own = routes[index].filter((route) => isEnd || (node && route.via === node.id));
    if (node ? isEnd || own.length : reach.lost || reach.stops) rows.push([reach, means[index]]);
    if (reach.state !== "inUse" && reach.state !== "permitted") return;
    for (const line of own.flatMap((route) => route.lines)) {
      lit.add(`l${line}`);
      lines[line].forEach((shape) => lit.add(`s${shape}`));
    }
  });
  const isSearching = Boolean(search.value.trim() || among);
  (node ? [node] : isSearching ? found() : []).forEach((it) => lightNode(it.id));
  picture.classList.toggle("narrowed", Boolean(node) || isSearching);
  picture.querySelectorAll("[id]").forEach((it) => it.classList.toggle("lit", lit.has(it.id)));
  for (const link of matches.querySelectorAll("a")) {
    link.ariaCurrent = node && link.getAttribute("href") === fragment(node.id) ? "true" : null;
  }
  describe(node, rows);
  const own = node && shapes.findIndex((ids) => ids.includes(node.id));
  byId(`s${own}`)?.scrollIntoView({ block: "center", inline: "nearest" });
}

function describe(node, rows) {
  const without = !node && map.without;
  const idle = without ? `Without ${spoken(without.removed)}` : "Choose a namespace, a grant or a target.";
  byId("chosen").textContent = plain(node ? spoken(node.id) : idle);
  byId("about").textContent = node ? plain(facts(node).join(" · ")) : "";
  const notes = map.health.filter((note) => (node ? note.node === node.id : !without));
  byId("health").replaceChildren(...notes.map((note) => {
    const item = element("li", `${spoken(note.object)} is ${note.state}, ${note.reason}: ${note.message}`);
    item.className = note.state;
    return item;
  }));
  byId("stops").replaceChildren(...(without ? without.objects : []).map((it) =>
    element("li", `${it.kind} ${it.namespace}/${it.name}: ${it.effect}`)));
  byId("table").hidden = !rows.length;
  const body = document.createDocumentFragment();
  for (const [reach, by] of rows) {
    const stops = reach.lost ? ", would be lost" : reach.stops ? `, would stop for ${reach.stops.join(", ")}` : "";
    const why = [by, ...(reach.reasons ?? [])].filter(Boolean).join("; ");
    const cells = [reach.team, reach.access, spoken(reach.target), STATES[reach.state] + stops, why, reach.usedBy.join(", ")];
    const row = element("tr", "", ...cells.map((cell) => element("td", cell)));
    row.className = stops ? "hit" : reach.state;
    body.append(row);
  }
  byId("rows").replaceChildren(body);
}

function restart(nodesOfBox = null) {
  among = nodesOfBox;
  if (location.hash) location.hash = "";
  list();
  show();
}

search.addEventListener("input", () => restart());
addEventListener("hashchange", show);
picture.addEventListener("click", (event) => {
  const ids = shapes[event.target.closest(".shape")?.id.slice(1)];
  if (ids?.length === 1) location.hash = fragment(ids[0]);
  else restart(ids?.map((id) => nodes.get(id)));
});
addEventListener("keydown", (event) => {
  const stops = [search, ...matches.querySelectorAll("a")];
  const at = stops.indexOf(event.target);
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && at !== 0) search.focus();
  else if (event.key === "Enter" && at === 0) stops[1]?.click();
  else if (step && at >= 0) stops[at + step]?.focus();
  else if (event.key === "Escape") {
    search.value = "";
    restart();
    search.focus();
  } else return;
  event.preventDefault();
});

byId("hub").textContent = plain(heading);
byId("unseen").append(...map.unseen.map((what) => element("li", `Not seen: ${what}`)));
list();
show();
