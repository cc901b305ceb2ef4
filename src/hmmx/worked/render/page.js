// Steps through the equations of the working, and lights the nodes and edges that each one names.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const equations = all("main .equation");
const last = equations.length - 1;
const NARROWEST_NAMED_STEP = 44; // in pixels
let current = 0;

function show(index) {
  current = Math.max(0, Math.min(last, index));
  const equation = equations[current];
  const [symbol, result] = all(".symbol, .result", equation).map((part) => part.cloneNode(true));
  symbol.hidden = false;
  byId("result").replaceChildren(symbol, " ", result);
  byId("current").replaceChildren(equation.cloneNode(true));
  byId("position").textContent = `${current + 1} of ${last + 1}`;
  // Not `disabled`, which would drop the keyboard's focus.
  for (const id of ["first", "back"]) byId(id).setAttribute("aria-disabled", current === 0);
  for (const id of ["next", "last"]) byId(id).setAttribute("aria-disabled", current === last);
  for (const value of all(".node [data-opens]")) {
    value.classList.toggle("ahead", value.dataset.opens > current);
  }
  for (const each of all(".chosen")) each.classList.remove("chosen");
  const value = document.querySelector(`.node [data-opens="${current}"]`);
  const node = value?.closest(".node");
  for (const each of [equation, value, node]) each?.classList.add("chosen");
  fit(equation);
  light(byId("current"));
  scrollToward([node, ...all(".lit")].filter(Boolean));
}

// A path is shown from its start to its end, even if the nodes must shrink to allow that.
function fit(equation) {
  const view = byId("window");
  view.classList.remove("overview");
  const isTooWide = view.scrollWidth > view.clientWidth;
  view.classList.toggle("overview", isTooWide && equation.matches(".path"));
  view.classList.toggle("dense", view.clientWidth / view.children.length < NARROWEST_NAMED_STEP);
}

// Light whatever `source` names: a whole equation, or one of its terms.
function light(source) {
  for (const each of all("#window .lit")) each.classList.remove("lit", "winner", "loser");
  for (const each of all("#window text")) each.remove();
  for (const number of all("[data-at]", source)) {
    const part = byId(number.dataset.at);
    const term = number.closest(".term");
    part.classList.add("lit");
    part.dataset.colour = term?.dataset.colour ?? 0;
    for (const kind of ["winner", "loser"]) part.classList.toggle(kind, !!term?.matches(`.${kind}`));
  }
  // In a sum of ξ the edges stand for those, and not for their own probabilities.
  if (source.querySelector('[data-at*="-"][data-opens]')) return;
  for (const gap of new Set(all(".edge.lit").map((edge) => edge.parentNode))) label(gap);
}

// Write each probability where its edge is farthest from the others.
function label(gap) {
  const edges = all(".lit", gap);
  if (edges.length > Math.max(4, byId("states").children.length)) return;
  const fansOut = new Set(edges.map((edge) => edge.getAttribute("y2"))).size > 1;
  const along = edges.length === 1 ? 0.5 : fansOut ? 0.7 : 0.3;
  for (const edge of edges) {
    const [from, to] = ["y1", "y2"].map((end) => parseFloat(edge.getAttribute(end)));
    const text = gap.appendChild(document.createElementNS(gap.namespaceURI, "text"));
    const isNarrow = gap.clientWidth < 80; // so only its middle is clear of the nodes
    text.setAttribute("x", `${100 * (isNarrow ? 0.5 : along)}%`);
    text.setAttribute("y", `${from + along * (to - from)}%`);
    text.dataset.colour = edge.dataset.colour;
    text.textContent = edge.dataset.label;
  }
}

// Centre these parts in the window, but keep the first of them wholly in view.
function scrollToward(parts) {
  if (!parts.length) return;
  const view = byId("window").getBoundingClientRect();
  const boxes = parts.map((part) => part.getBoundingClientRect());
  const left = Math.min(...boxes.map((box) => box.left));
  const right = Math.max(...boxes.map((box) => box.right));
  const centred = (left + right - view.left - view.right) / 2;
  const [least, most] = [boxes[0].right - view.right + 4, boxes[0].left - view.left - 4];
  byId("window").scrollLeft += Math.max(least, Math.min(most, centred));
}

// Show a step that the reader has asked for, with as much of the stepper as the screen holds.
// `scrollIntoView` would also move a notebook that holds this page in a frame.
function go(index) {
  show(index);
  const { top, bottom } = byId("stepper").getBoundingClientRect();
  scrollBy(0, Math.min(top, Math.max(0, bottom - innerHeight)));
}

const moves = { first: () => 0, back: () => current - 1, next: () => current + 1, last: () => last };
const keys = { Home: "first", ArrowLeft: "back", ArrowRight: "next", End: "last" };
for (const [id, move] of Object.entries(moves)) byId(id).onclick = () => go(move());
document.onkeydown = (event) => {
  if (!(event.key in keys) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  go(moves[keys[event.key]]());
};

// A click on a number opens the equation that made it, and a click on an equation opens that.
// A node whose number is given opens the next path that passes through it.
function openedBy(target) {
  const equation = target.closest("main .equation");
  if (equation) return equations.indexOf(equation);
  const node = target.closest(".node");
  const number = target.closest("[data-opens]") ?? node?.querySelector("[data-opens]");
  if (number) return Number(number.dataset.opens);
  if (!node) return -1;
  const onward = [...equations.slice(current + 1), ...equations.slice(0, current + 1)];
  return equations.indexOf(onward.find((each) => each.querySelector(`[data-at="${node.id}"]`)));
}

document.onclick = (event) => {
  const index = openedBy(event.target);
  if (index >= 0 && (getSelection().isCollapsed || event.target.closest(".node"))) go(index);
};
byId("current").onmouseover = (event) => light(event.target.closest(".term") ?? byId("current"));
byId("current").onmouseleave = () => light(byId("current"));
onresize = () => fit(equations[current]);
onbeforeprint = () => {
  light(document.createElement("div"));
  for (const each of all(".chosen")) each.classList.remove("chosen");
};
onafterprint = () => show(current);

for (const edge of all(".edge.best")) byId(edge.id.split("-")[1])?.classList.add("best");
show(0);
