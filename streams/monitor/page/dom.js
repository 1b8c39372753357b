// Builds and updates elements. A string only ever becomes a text node or an
// attribute's value, so no name can turn into markup.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

export function html(tag, attributes = {}, ...children) {
  return build(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// show makes these the children of the element with that id.
export function show(id, ...children) {
  patch(document.getElementById(id), html("div", {}, ...children));
}

// patch changes only what differs, so a selection or a tooltip outlives a refresh.
function patch(parent, model) {
  const wanted = [...model.childNodes];
  wanted.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) {
      parent.append(next);
    } else if (old.nodeName !== next.nodeName) {
      old.replaceWith(next);
    } else if (old.nodeType === Node.TEXT_NODE) {
      if (old.data !== next.data) old.data = next.data;
    } else {
      patchAttributes(old, next);
      patch(old, next);
    }
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patchAttributes(element, model) {
  for (const name of element.getAttributeNames()) {
    if (!model.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}
