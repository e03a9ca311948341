// Pages describe what they show with `h`, and `render` changes only what differs from last time.
// So a live update leaves focus, selection, scroll and half-typed text alone.

/** @typedef {Record<string, unknown>} Props */
/** @typedef {Tag | string | number | null | undefined | false | Children} Child */
/** @typedef {Child[]} Children */

const SVG = "http://www.w3.org/2000/svg";
/** Controls, line separators and changes of writing direction. */
const UNSEEN = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\u200b\ufeff]/gu;
const READABLE_ATTRIBUTES = ["title", "aria-label"];

export class Tag {
  /** @param {string} name @param {Props} props @param {Children} children */
  constructor(name, props, children) {
    this.name = name;
    this.props = props;
    this.children = children;
  }
}

/**
 * An element, such as `h("a.button", { href }, "Open")`. Props are attributes, except for `key`
 * (its identity in a list), `style` (CSS properties), `created` and `on…` (functions).
 * @param {string} selector
 * @param {Props | Child} [props]
 * @param {Children} children
 */
export function h(selector, props, ...children) {
  const [name = "div", ...classes] = selector.split(".");
  const hasProps = props?.constructor === Object;
  const own = hasProps ? { .../** @type {Props} */ (props) } : {};
  own.class = [...classes, own.class].filter(Boolean).join(" ") || null;
  return new Tag(name, own, hasProps ? children : [/** @type {Child} */ (props), ...children]);
}

/** Spells out what would be invisible, or would reorder the text around it. @param {string} text */
export function visible(text) {
  return text.replace(UNSEEN, (character) => {
    const hex = character.charCodeAt(0).toString(16);
    return hex.length > 2 ? `\\u{${hex}}` : `\\x${hex.padStart(2, "0")}`;
  });
}

let draw = () => {};
let isDue = false;

/** @param {() => void} how Draws everything. */
export function start(how) {
  draw = how;
  redraw();
}

/** Draws at the next frame. Event handlers and `live` call this themselves. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  // A hidden tab gets no frames.
  (document.hidden ? setTimeout : requestAnimationFrame)(() => {
    isDue = false;
    draw();
  });
}

/** @type {WeakMap<Node, Map<string, ChildNode>>} */
const childrenOf = new WeakMap();
/** @type {WeakMap<Element, Props>} */
const propsOf = new WeakMap();

/** @param {Element} parent @param {Child} content */
export function render(parent, content) {
  const before = childrenOf.get(parent) ?? new Map();
  /** @type {Map<string, ChildNode>} */
  const after = new Map();
  /** @param {Child} child @param {string} position */
  const visit = (child, position) => {
    if (Array.isArray(child)) {
      for (const [index, item] of child.entries()) visit(item, `${position}.${index}`);
    } else if (child instanceof Tag) {
      let key = `${child.name} ${child.props.key ?? position}`;
      if (after.has(key)) key += position;
      after.set(key, update(before.get(key) ?? create(child, parent), child));
    } else if (child || child === 0) {
      const node = before.get(position) ?? document.createTextNode("");
      const text = visible(String(child));
      if (node.data !== text) node.data = text;
      after.set(position, node);
    }
  };
  visit(content, "");
  for (const [key, node] of before) if (!after.has(key)) node.remove();
  arrange(parent, [...after.values()]);
  childrenOf.set(parent, after);
}

/** @param {Tag} tag @param {Element} parent */
function create({ name, props: { created } }, parent) {
  const isSvg = name === "svg" || parent.namespaceURI === SVG;
  const element = isSvg ? document.createElementNS(SVG, name) : document.createElement(name);
  if (created instanceof Function) queueMicrotask(() => created(element));
  return element;
}

/** @param {HTMLElement} element @param {Tag} tag */
function update(element, { props, children }) {
  // First, since a select's value must name one of its options.
  render(element, children);
  const before = propsOf.get(element) ?? {};
  for (const name in { ...before, ...props }) {
    if (props[name] !== before[name]) set(element, name, props[name]);
  }
  propsOf.set(element, props);
  return element;
}

/** @param {HTMLElement} element @param {string} name @param {unknown} value */
function set(element, name, value) {
  if (name === "key" || name === "created") return;
  if (name.startsWith("on")) {
    /** @param {Event} event */
    const handler = (event) => {
      if (value instanceof Function) value(event);
      redraw();
    };
    Reflect.set(element, name, handler);
  } else if (name === "style") {
    for (const [key, text] of Object.entries(value ?? {})) element.style.setProperty(key, text);
  } else if (name === "value" || name === "checked") {
    if (name === "value" && element instanceof HTMLOptionElement) element.value = String(value);
    else if (Reflect.get(element, name) !== value) Reflect.set(element, name, value ?? "");
  } else if (value === null || value === undefined || value === false) {
    element.removeAttribute(name);
  } else {
    const text = value === true ? "" : String(value);
    element.setAttribute(name, READABLE_ATTRIBUTES.includes(name) ? visible(text) : text);
  }
}

/**
 * Moving a node takes its focus and selection away, so the others move around such a one.
 * @param {Element} parent @param {ChildNode[]} nodes
 */
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || (node.parentNode && isInUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} node */
function isInUse(node) {
  const selection = getSelection();
  const isSelected = selection?.isCollapsed === false && node.contains(selection.anchorNode);
  return isSelected || node.contains(document.activeElement);
}
