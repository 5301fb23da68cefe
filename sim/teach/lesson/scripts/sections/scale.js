// Section 1: the real line laid over the line of codes, and the working for one value.
const MOST_POSITIONS = 300n;
const MOST_BITS_DRAWN = 5;
const scaleSlider = document.querySelector("#scale [type=range]");
let sliderStep = exact(1);

drawers.scale = () => {
  const [low, high] = [read("low", readReal), read("high", readReal)];
  const problem = pose(low, high, readFormat("bits", "sign"), field("scheme").value, field("mode").value);
  const r = read("r", readReal);
  const byMode = forEachMode((mode) => runQuantizer(r.float, problem, mode));
  const hardware = byMode[problem.overflow];
  const paper = new PaperWorking(problem, { zeroPoint: problem.zeroPoint });

  // The picture goes past each end of the codes by a third of their span.
  const [lowest, highest] = [paper.real(problem.format.qmin), paper.real(problem.format.qmax)];
  const margin = highest.minus(lowest).over(3n);
  const [from, to] = [lowest.minus(margin), highest.plus(margin)];
  sliderStep = roundStep(to.minus(from).over(MOST_POSITIONS));
  const [min, max, value] = [from, to, r].map((real) => real.over(sliderStep).nearest());
  Object.assign(scaleSlider, { min, max, value }).setAttribute("aria-valuetext", inFull(r));

  const working = valueSection(problem, r, hardware);
  const roundsAlike = hardware.rounded === paper.round(r.over(paper.scale));
  return {
    lines: numberLines(paper, axis(from.float, to.float), r, hardware.code),
    tiles: tiles(paper, r),
    story: html`<b>${working.title}.</b> The circuit gives
      <b class="saturate">${byMode.saturate.code}</b> saturating and <b class="wrap">${byMode.wrap.code}</b> wrapping.
      ${roundsAlike ? "" : `In float32 it rounds to ${hardware.rounded}: the working says why.`}`,
    working: [scaleSection(problem), working].map(workingSection),
    source: sourceListing(SOURCES.clamp, forEachMode((mode) => byMode[mode].taken)),
  };
};

// 1, 2 or 5 times a power of ten: the first that is not below `smallest`.
function roundStep(smallest) {
  return [1n, 2n, 5n, 10n].map((n) => Fraction.tenTo(magnitude(smallest)).times(n)).find((s) => !s.below(smallest));
}

function tiles(paper, r) {
  const real = paper.real(paper.code(r));
  const shown = {
    "divide by S": figure(r.over(paper.scale), 4),
    round: paper.round(r.over(paper.scale)),
    "add Z": paper.unclamped(r),
    "clamp to q": paper.code(r),
    dequantize: figure(real, 4),
    error: figure(r.minus(real).size, 3),
  };
  return html`<dl class="tiles" data-state="${paper.format.holds(paper.unclamped(r)) ? "fits" : "overflows"}">
    ${Object.entries(shown).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl>`;
}

function numberLines(paper, at, r, chosen) {
  const { bits, qmin, qmax, turn } = paper.format;
  const atCode = (code, steps = 0) => at(paper.real(code).float + steps * paper.scale.float);
  const funnel = (first, last) => html`<polygon class="funnel"
    points="${atCode(first, -0.5)},30 ${atCode(last, 0.5)},30 ${atCode(last)},72 ${atCode(first)},72"/>`;
  const every = bits <= MOST_BITS_DRAWN ? count(Number(turn)).map((i) => qmin + BigInt(i)) : [];
  const labelled = bits <= 3 ? every : apart([qmin, qmax, paper.zeroPoint], atCode, 16);
  const outside = paper.problem.overflow === "wrap" ? "wraps" : "clipped";
  const atR = at(r.float);
  return html`<svg class="number-lines" role="img" aria-label="The real line above the line of codes">
    ${stretched(html`
      <polygon class="clipped" points="0,30 ${atCode(qmin, -0.5)},30 ${atCode(qmin)},72"/>
      <polygon class="clipped" points="100,30 ${atCode(qmax, 0.5)},30 ${atCode(qmax)},72"/>
      ${every.length ? every.map((code) => funnel(code, code)) : funnel(qmin, qmax)}`)}
    ${every.length ? "" : html`<text class="aside" x="50%" y="53%">${turn} narrow funnels</text>`}
    <text class="aside start" y="62%">${outside}</text><text class="aside end" x="100%" y="62%">${outside}</text>
    <line class="axis" x2="100%" y1="30%" y2="30%"/>
    <line class="axis" x1="${atCode(qmin)}%" x2="${atCode(qmax)}%" y1="72%" y2="72%"/>
    <text class="row-name" y="24%">real</text><text class="row-name" y="85%">code</text>
    <text class="row-name" y="96%">means</text>
    ${apart([paper.low.float, paper.high.float, 0], at, 12).map((real) => html`
      <line class="axis" x1="${at(real)}%" x2="${at(real)}%" y1="27%" y2="30%"/>
      <text x="${at(real)}%" y="24%">${Number(real.toPrecision(5))}</text>`)}
    ${[...every, ...labelled].map((code) => html`<circle cx="${atCode(code)}%" cy="72%" r="3.5"/>`)}
    ${labelled.map((code) => html`<text class="code" x="${atCode(code)}%" y="85%">${code}</text>`)}
    ${apart([qmin, qmax, ...labelled], atCode, 12).map((code) => html`
      <text class="means" x="${atCode(code)}%" y="96%">${Number(paper.real(code).float.toPrecision(3))}</text>`)}
    <line class="pointer" x1="${atR}%" x2="${atCode(chosen)}%" y1="30%" y2="72%"/>
    <circle class="chosen" cx="${atCode(chosen)}%" cy="72%" r="5"/>
    <circle class="chosen handle" cx="${atR}%" cy="30%" r="9"/>
    <text class="chosen ${atR < 15 ? "start" : atR > 85 ? "end" : ""}" x="${atR}%" y="12%">${inFull(r)}</text>
  </svg>`;
}

const takeSlidersValue = () => (field("r").value = inFull(sliderStep.times(scaleSlider.value)));
scaleSlider.addEventListener("input", takeSlidersValue);

// The picture is redrawn under the pointer, so its frame is what follows a drag.
const linesFrame = document.querySelector('#scale [data-draw="lines"]');
linesFrame.addEventListener("pointerdown", ({ pointerId }) => linesFrame.setPointerCapture(pointerId));
for (const type of ["pointermove", "pointerup"]) {
  linesFrame.addEventListener(type, ({ pointerId, clientX }) => {
    if (!linesFrame.hasPointerCapture(pointerId)) return;
    const { left, width } = linesFrame.getBoundingClientRect();
    scaleSlider.value = Number(scaleSlider.min) + ((scaleSlider.max - scaleSlider.min) * (clientX - left)) / width;
    takeSlidersValue();
    redraw(linesFrame.closest("section"));
  });
}
