// Builds elements and updates the page in place. A string only ever becomes a text node.

const svgTags = new Set(["svg", "path", "line"]);
const handlers = new WeakMap(); // element -> its on… properties

const kept = new WeakMap(); // a place in the page -> the element that fills it

const present = (value) => value !== undefined && value !== null && value !== false;
const flatten = (children) => children.flat(Infinity).filter((child) => present(child) && child !== "");

// h("a.button.quiet", {href, onclick}, ...children). The attributes are optional.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  const on = {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) on[name] = value;
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  handlers.set(Object.assign(element, on), on);
  element.append(...flatten(rest));
  return element;
}

// Stands in a view for an element that looks after itself, such as a form, and that render must not touch.
export function keep(element) {
  const place = h("div.kept");
  kept.set(place, element);
  return place;
}

// Makes parent's children look like these, reusing nodes so that focus, selection and scroll survive.
export function render(parent, ...children) {
  const focused = document.activeElement;
  const refuge = focused.parentElement?.closest("[tabindex='-1']");
  const fresh = document.createDocumentFragment();
  fresh.append(...flatten(children));
  updateChildren(parent, fresh);
  for (const place of parent.querySelectorAll(".kept")) {
    if (place.firstChild !== kept.get(place)) place.replaceChildren(kept.get(place));
  }
  if (!focused.isConnected) (refuge?.isConnected ? refuge : parent).focus({ preventScroll: true });
}

// Nodes are the same if their tag, class and data-key are, in order of appearance.
const identity = (node) => `${node.nodeName} ${node.getAttribute?.("class")} ${node.dataset?.key}`;

function updateChildren(parent, fresh) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = [...fresh.childNodes].map((node) => {
    const old = spare.get(identity(node))?.shift();
    if (old) update(old, node);
    return old ?? node;
  });
  // Removing first means that the nodes which stay need no move, which would cost them the focus.
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, node) {
  if (kept.has(node)) {
    kept.set(old, kept.get(node));
    return;
  }
  if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name); // the reader owns "open"
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name in handlers.get(old)) old[name] = null;
  handlers.set(Object.assign(old, handlers.get(node)), handlers.get(node));
  // A control keeps what was typed into it, unless data-bound says that the view owns its value.
  const value = node.hasAttribute("data-bound") ? node.value : undefined;
  updateChildren(old, node);
  if (value !== undefined && old.value !== value) old.value = value;
}
