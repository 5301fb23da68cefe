// Section 6: one sum in a narrow cell, under saturate and wrap, clock by clock.
const MOST_TERMS = 256;

drawers.accumulator = () => {
  const terms = read("terms", readWholes, INT32.qmin, INT32.qmax, MOST_TERMS);
  const format = integerFormat(Number(read("sum-bits", readWhole, 8, 32)));
  const runs = forEachMode((mode) => runAccumulator(terms, format.bits, mode));
  const held = forEachMode((mode) => runs[mode].map(({ acc }) => acc));
  const working = sumSections(terms, format, held);
  const now = clockOf("sum-clock", terms.length + 1);

  const register = (mode, i) => html`<div class="register">
    <div class="${mode}"><span>${mode}</span> <code>${binary(held[mode][now], format.bits)}</code> <b>${held[mode][now]}</b></div>
    <p>${working[i + 1].steps[now]?.[1] ?? `The sum is finished: ${held[mode][now]}`}.</p></div>`;
  const products = runs.saturate.map(({ product }) => product);
  const waves = [["product", "bus", products], ...MODES.map((mode) => [`acc, ${mode}`, mode, held[mode]])];
  return {
    waveform: waveform(waves, now, "sum-clock"),
    registers: MODES.map(register),
    plot: accumulatorPlot({ exact: partialSums(terms), ...held }, format, now),
    source: sourceListing(SOURCES.cell, forEachMode((mode) => runs[mode][now].taken)),
    working: working.map(workingSection),
  };
};

function accumulatorPlot(sums, { qmin, qmax }, now) {
  const clocks = sums.exact.map((_, i) => i + 1);
  const reach = most(sums.exact.map(abs).reduce(most), 1n);
  const limitsInSight = qmax < 4n * reach;
  const marked = limitsInSight ? [qmin, qmax] : [-reach, reach];
  const [low, high] = [least, most].map((pick) => 1.2 * Number([...marked, ...sums.exact].reduce(pick)));
  const points = (values) => values.map((value, i) => [i + 1, value]);
  return plot({
    label: "The accumulator on each clock",
    x: [0.5, clocks.length + 0.5, clocks],
    y: [high, low, [...marked, 0n]],
    xTitle: "clock",
    lines: { exact: points(sums.exact), ...forEachMode((mode) => points(sums[mode])) },
    marks: forEachMode((mode) => [[now + 1, sums[mode][now]]]),
    limits: [qmin, qmax],
  });
}
