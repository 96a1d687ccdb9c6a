// Code and the model's words reach the page only as text nodes and attributes, never as markup.

export const field = (id) => document.getElementById(id);

export function element(tag, textContent, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent, ...properties });
}
