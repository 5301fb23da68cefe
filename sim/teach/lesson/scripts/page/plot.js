// Plots. Positions are percentages, so that text keeps its size on a phone.
function axis(from, to) {
  const share = (value) => (Number(value) - Number(from)) / (Number(to) - Number(from));
  return (value) => Math.round(1e4 * Math.min(Math.max(0, share(value)), 1)) / 100;
}

// Of `values`, those that are at least `gap` percent from each one kept before them.
function apart(values, at, gap) {
  return values.reduce((kept, v) => (kept.every((k) => Math.abs(at(k) - at(v)) >= gap) ? [...kept, v] : kept), []);
}

// Inside it, coordinates from 0 to 100 stretch over the figure.
const stretched = (shapes) => html`<svg viewBox="0 0 100 100" preserveAspectRatio="none">${shapes}</svg>`;

// Saturate is a solid line with a disc, and wrap a dashed line with a diamond.
const SYMBOLS = {
  saturate: html`<circle class="symbol saturate" r="6"/>`,
  wrap: html`<path class="symbol wrap" d="M0 -10 10 0 0 10 -10 0z"/>`,
  plain: html`<circle r="3.5"/>`,
  exact: "",
};

const key = (kind) => html`<span class="key ${kind}"><svg viewBox="-24 -12 48 24" aria-hidden="true">
  <path class="line ${kind}" d="M-24 0H24"/>${SYMBOLS[kind]}</svg>${kind}</span>`;

// An axis is [start, end, ticks]. `lines` and `marks` have the points of each kind of line.
function plot({ label, x, y, xTitle = "", yTitle = "", unit = "", lines, marks = {}, limits }) {
  const [atX, atY] = [axis(...x), axis(...y)];
  const longest = (ticks) => Math.max(...ticks.map((tick) => `${tick}${unit}`.length));
  const kinds = Object.keys(lines);
  const outside = ([low, high]) => html`<rect class="outside" width="100%" height="${atY(high)}%"/>
    <rect class="outside" width="100%" y="${atY(low)}%" height="${100 - atY(low)}%"/>
    ${atY(high) > 9 ? html`<text class="aside start" x="2%" y="1.1em">does not fit</text>` : ""}`;
  return html`${kinds.length > 1 ? html`<div class="keys">${kinds.map(key)}</div>` : ""}
    <div class="y-title">${yTitle}</div>
    <div class="plot" style="--tick:${longest(y[2])}ch"><svg role="img" aria-label="${label}">
      ${apart(y[2], atY, 9).map((tick) => html`<line class="grid" x2="100%" y1="${atY(tick)}%" y2="${atY(tick)}%"/>
        <text class="y-tick" y="${atY(tick)}%">${tick}${unit}</text>`)}
      ${apart(x[2], atX, 4 * longest(x[2])).map((tick) => html`
        <line class="grid" y2="100%" x1="${atX(tick)}%" x2="${atX(tick)}%"/>
        <text class="x-tick" x="${atX(tick)}%" y="100%">${tick}</text>`)}
      ${limits ? outside(limits) : ""}
      ${stretched(kinds.map((kind) =>
        html`<polyline class="line ${kind}" points="${lines[kind].map(([a, b]) => `${atX(a)},${atY(b)} `)}"/>`))}
      ${Object.entries(marks).reverse().map(([kind, points]) =>
        points.map(([a, b]) => html`<svg x="${atX(a)}%" y="${atY(b)}%">${SYMBOLS[kind]}</svg>`))}
    </svg></div>
    <div class="x-title">${xTitle}</div>`;
}

// These were computed by the model when the page was built.
for (const element of document.querySelectorAll("[data-plot]")) {
  element.innerHTML = plot(JSON.parse(element.dataset.plot));
}
