// Views describe elements with h(), and render() changes only what differs. So a refresh keeps the
// focus, the selection and what is being typed. Strings only ever become text nodes.

// A class, so that no object in a reply's JSON can pass for one.
class Description {
  constructor(tag, attributes, children) {
    Object.assign(this, { tag, attributes, children });
  }
}

// A child is a description, a DOM node, text, a list of children, or null or false for nothing.
// `key` tells an element from its siblings, and `onclick` and the like are handlers.
export function h(tag, attributes, ...children) {
  return new Description(tag, attributes ?? {}, children);
}

const drawn = new WeakMap(); // The attributes and the children by key that an element last got.

function stateOf(element) {
  if (!drawn.has(element)) drawn.set(element, { attributes: {}, nodes: new Map() });
  return drawn.get(element);
}

// Without a key, a child is known by its place, which a null before it does not shift.
function flatten(children, path, found) {
  children.forEach((child, index) => {
    if (child === null || child === undefined || child === false) return;
    if (Array.isArray(child)) return flatten(child, `${path}${index}.`, found);
    if (child instanceof Node) return found.set(child, child);
    if (!(child instanceof Description)) return found.set(`${path}${index}`, child);
    found.set(`${path}${child.attributes.key ?? index}:${child.tag}`, child);
  });
  return found;
}

function setAttributes(element, attributes) {
  const state = stateOf(element);
  for (const name of Object.keys({ ...state.attributes, ...attributes })) {
    const value = attributes[name];
    if (name === "key" || value === state.attributes[name]) continue;
    if (name.startsWith("on")) element[name] = value;
    else if (value === null || value === undefined || value === false) {
      element.removeAttribute(name);
    } else element.setAttribute(name, value === true ? "" : value);
  }
  state.attributes = attributes;
}

function update(node, child) {
  if (child instanceof Node) return child;
  if (!(child instanceof Description)) {
    node ??= document.createTextNode("");
    if (node.data !== String(child)) node.data = child;
    return node;
  }
  node ??= document.createElement(child.tag);
  setAttributes(node, child.attributes);
  render(node, child.children);
  return node;
}

export function render(parent, children) {
  const state = stateOf(parent);
  const wanted = flatten(children, "", new Map());
  for (const [key, node] of state.nodes) {
    if (wanted.has(key)) continue;
    // A keyboard user goes on from the same card, not from the top of the page.
    if (node.contains(document.activeElement)) {
      parent.closest("[tabindex]")?.focus({ preventScroll: true });
    }
    node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = update(state.nodes.get(key), child);
    wanted.set(key, node);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  state.nodes = wanted;
}
