// Steps through the equations of the working, and lights the nodes and edges that each one names.
const byId = (id) => document.getElementById(id);
const equations = [...document.querySelectorAll("main .equation")];
const last = equations.length - 1;
let current = 0;

function show(index) {
  current = Math.max(0, Math.min(last, index));
  const equation = equations[current];
  byId("current").replaceChildren(equation.cloneNode(true));
  byId("position").textContent = `${current + 1} of ${last + 1}`;
  // Not `disabled`, which would drop the keyboard's focus.
  for (const id of ["first", "back"]) byId(id).setAttribute("aria-disabled", current === 0);
  for (const id of ["next", "last"]) byId(id).setAttribute("aria-disabled", current === last);
  for (const value of document.querySelectorAll(".node text")) {
    value.classList.toggle("ahead", value.dataset.index > current);
  }
  for (const each of document.querySelectorAll(".chosen")) each.classList.remove("chosen");
  equation.classList.add("chosen");
  const node = byId(equation.dataset.node);
  node?.classList.add("chosen");
  light(byId("current"));
  scrollToward([node, ...document.querySelectorAll(".lit")].filter(Boolean));
}

// Light whatever `source` names: a whole equation, or one of its terms.
function light(source) {
  for (const each of document.querySelectorAll(".lit")) each.classList.remove("lit");
  const edges = new Set();
  for (const number of source.querySelectorAll("[data-at]")) {
    const part = byId(number.dataset.at);
    part.classList.add("lit");
    part.dataset.colour = number.closest(".term")?.dataset.colour ?? 0;
    if (part.matches(".edge")) edges.add(part);
  }
  const fansOut = new Set([...edges].map((edge) => edge.getAttribute("y2"))).size > 1;
  const spread = new Set([...edges].map((edge) => edge.getAttribute("x1"))).size > 1;
  // Write each probability where its edge is farthest from the others.
  const along = spread || edges.size === 1 ? 0.5 : fansOut ? 0.7 : 0.3;
  const crowded = !spread && edges.size > Math.max(4, byId("states").children.length);
  byId("labels").replaceChildren(...(crowded ? [] : [...edges].map((edge) => label(edge, along))));
}

function label(edge, along) {
  const text = document.createElementNS(edge.namespaceURI, "text");
  const point = edge.getPointAtLength(along * edge.getTotalLength());
  text.setAttribute("x", point.x);
  text.setAttribute("y", point.y);
  text.dataset.colour = edge.dataset.colour;
  text.textContent = edge.dataset.label;
  return text;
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

const moves = { first: () => 0, back: () => current - 1, next: () => current + 1, last: () => last };
const keys = { Home: "first", ArrowLeft: "back", ArrowRight: "next", End: "last" };
for (const [id, move] of Object.entries(moves)) byId(id).onclick = () => show(move());
document.onkeydown = (event) => {
  if (!(event.key in keys) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(moves[keys[event.key]]());
};

// A click on a node goes to the next equation that makes it or, if none does, that passes through.
byId("window").onclick = (event) => {
  const id = event.target.closest(".node")?.id;
  if (!id) return;
  const onward = [...equations.slice(current + 1), ...equations.slice(0, current + 1)];
  const found =
    onward.find((equation) => equation.dataset.node === id) ??
    onward.find((equation) => equation.querySelector(`[data-at$="-${id}"]`));
  if (found) show(equations.indexOf(found));
};
document.querySelector("main").onclick = (event) => {
  const index = equations.indexOf(event.target.closest(".equation"));
  if (index < 0 || !getSelection().isCollapsed) return;
  show(index);
  byId("stepper").scrollIntoView({ block: "nearest" });
};
byId("current").onmouseover = (event) => light(event.target.closest(".term") ?? byId("current"));
byId("current").onmouseleave = () => light(byId("current"));

show(0);
