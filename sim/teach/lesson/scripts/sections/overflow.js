// Section 2: the clamp's saturate and wrap, as curves, on a wheel, in bits and in its source.
const overflowSlider = document.querySelector("#overflow [type=range]");
overflowSlider.addEventListener("input", () => (field("whole").value = overflowSlider.value));

drawers.overflow = () => {
  const format = readFormat("code-bits", "code-sign");
  const whole = read("whole", readWhole, INT32.qmin, INT32.qmax);
  const { qmin, qmax, turn } = format;
  const [min, max] = [qmin - turn / 2n, qmax + turn / 2n];
  Object.assign(overflowSlider, { min, max, value: whole });

  const runs = forEachMode((mode) => runClamp(whole, format, mode));
  const codes = forEachMode((mode) => runs[mode].code);
  const corners = [min, qmin - 1n, qmin, qmax, qmax + 1n, max];
  const pad = Number(turn) / 10;
  const outcome = runs.saturate.overflowed ? `Saturate stops at ${codes.saturate}.` : "It fits, so both agree.";
  return {
    plot: plot({
      label: "The code for each whole number",
      x: [Number(min) - pad, Number(max) + pad, [qmin, qmax, 0n, min, max]],
      y: [Number(qmax) + pad, Number(qmin) - pad, [qmin, qmax, 0n]],
      xTitle: "whole number in",
      yTitle: "code out",
      lines: forEachMode((mode) => corners.map((value) => [value, runClamp(value, format, mode).code])),
      marks: min <= whole && whole <= max ? forEachMode((mode) => [[whole, codes[mode]]]) : {},
    }),
    wheel: wheel(format, codes),
    bits: bitsTable(whole, format, codes),
    story: `${keptBits(whole, format, codes.wrap)}. ${outcome}`,
    source: sourceListing(SOURCES.clamp, forEachMode((mode) => runs[mode].taken)),
  };
};

// The codes run clockwise from the bar at the bottom. A gap there keeps qmax apart from qmin.
function wheel({ qmin, qmax, turn }, codes) {
  const gap = Math.max(360 / Number(turn), 40);
  const angle = (code) => 180 + gap / 2 + ((360 - gap) * Number(code - qmin)) / Number(qmax - qmin);
  const stride = turn > 16n ? turn / 4n : 1n;
  const spokes = new Set([...count(Number(turn / stride)).map((i) => qmin + stride * BigInt(i)), qmax]);
  const label = (code) => {
    const radians = (angle(code) * Math.PI) / 180;
    const across = 102 + 4 * String(code).length;
    return html`<path class="axis" d="M0 -84V-91" transform="rotate(${angle(code)})"/>
      <text x="${across * Math.sin(radians)}" y="${-108 * Math.cos(radians)}">${code}</text>`;
  };
  const turned = (mode, shape) => html`<g transform="rotate(${angle(codes[mode])})">${shape}</g>`;
  return html`<svg class="wheel" viewBox="-150 -125 300 250" role="img" aria-label="The codes around a wheel">
    <circle class="rim" r="84"/><path class="seam" d="M0 66V96"/>${[...spokes].map(label)}
    ${MODES.map((mode) => turned(mode, html`<path class="line ${mode}" d="M0 0V-84"/>`))}
    ${["wrap", "saturate"].map((mode) => turned(mode, html`<g transform="translate(0 -84)">${SYMBOLS[mode]}</g>`))}
    <circle r="3"/></svg>`;
}

function bitsTable(whole, format, codes) {
  const dropped = bitsShown(whole, format) - format.bits;
  const gap = html`<td colspan="${dropped}"></td>`;
  const cells = (value, lost = 0) => html`${[...binary(value, format.bits + lost)].map((bit, i) =>
    html`<td class="bit ${i < lost ? "dropped" : ""}">${bit}</td>`)}<td class="reads">${value}</td>`;
  const weights = count(format.bits).map((i) => (i === 0 && format.qmin) || format.turn >> BigInt(i + 1));
  return html`<table class="bits"><tr><th>in</th>${cells(whole, dropped)}</tr>
    ${["wrap", "saturate"].map((mode) => html`<tr class="${mode}"><th>${mode}</th>${gap}${cells(codes[mode])}</tr>`)}
    <tr class="weights"><th>worth</th>${gap}${weights.map((weight) => html`<td>${weight}</td>`)}<td></td></tr></table>`;
}
