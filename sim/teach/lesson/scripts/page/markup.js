// Drawing with html`...`. What is put into one stays text, unless it is itself html`...`.
class Markup extends String {}

function html(parts, ...values) {
  const safe = (value) => {
    if (Array.isArray(value)) return value.map(safe).join("");
    if (value instanceof Markup) return value;
    return String(value).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt()};`);
  };
  return new Markup(String.raw({ raw: parts }, ...values.map(safe)));
}

const count = (length) => [...Array(length).keys()];

// Proper minus and times signs, everywhere but in code.
function typeset(element) {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  for (let text; (text = texts.nextNode()); ) {
    if (text.parentElement.closest("code, textarea")) continue;
    text.data = text.data.replace(/(?<![\w-])-(?=[\d (])/g, "−").replaceAll(" * ", " × ");
  }
}

// Fills each data-draw element of `parent` with the part of its name, keeping focus and scrolling.
function draw(parent, parts) {
  for (const [name, part] of Object.entries(parts)) {
    const element = parent.querySelector(`[data-draw="${name}"]`);
    const hadFocus = element !== document.activeElement && element.contains(document.activeElement);
    element.innerHTML = html`${part}`;
    typeset(element);
    if (hadFocus) element.querySelector('[tabindex="0"]')?.focus();
  }
}

function workingSection({ title, steps }) {
  return html`<div class="working"><h3>${title}</h3>
    <dl class="steps">${steps.map(([label, text]) => html`<dt>${label}</dt><dd>${text}</dd>`)}</dl></div>`;
}
