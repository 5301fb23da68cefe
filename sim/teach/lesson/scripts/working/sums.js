// A running sum, explained under saturate and wrap, as in sums.py.
const MOST_TERMS_SPELLED = 12;

// 0, and then the exact sum after each term.
function partialSums(terms) {
  let sum = 0n;
  return [0n, ...terms.map((addend) => (sum += addend))];
}

const widthFor = (terms) => Math.max(2, ...partialSums(terms).map(bitsNeeded));

// `held` has what the accumulator holds before each term and after the last, for each mode.
function sumSections(terms, format, held) {
  const partial = partialSums(terms);
  const [sum, bits] = [partial.at(-1), widthFor(terms)];
  const width = step("sum.width", { ...integerFormat(bits), least: partial.reduce(least), most: partial.reduce(most) });
  return [
    { title: phrase("sum.title", { terms: spelled(terms), bits: format.bits }), steps: [step("sum.limits", format)] },
    ...MODES.map((mode) => ({
      title: phrase(`sum.${mode}_title`, { sum: held[mode].at(-1) }),
      steps: terms.map((addend, k) => addition(k, held[mode][k], addend, held[mode][k + 1], format, mode)),
    })),
    { title: phrase("sum.exact_title", { sum }), steps: [...sumLessons(terms, format, held), width] },
  ];
}

function addition(k, before, addend, after, format, mode) {
  const sum = before + addend;
  const key = !format.holds(sum) ? `sum.${mode}s` : after === sum ? "sum.fits" : "sum.faulty";
  return step(key, { number: k + 1, before, addend, exact: sum, after, bits: keptBits(sum, format, after) });
}

function sumLessons(terms, format, held) {
  if (widthFor(terms) <= format.bits) return [step("sum.both_exact")];
  const steps = MODES.map((mode) => {
    const by = abs(partialSums(terms).at(-1) - held[mode].at(-1));
    return step(`sum.${mode}_${by ? "off" : "exact"}`, { by, turn: format.turn });
  });
  const other = balanced(terms);
  const saturated = runAccumulator(other, format.bits, "saturate").at(-1).acc;
  if (saturated === held.saturate.at(-1)) return steps;
  return [...steps, step("sum.order", { terms: spelled(other), saturated, wrapped: held.wrap.at(-1) })];
}

function spelled(terms) {
  if (terms.length <= MOST_TERMS_SPELLED) return sumText(terms);
  return phrase("sum.shortened", { terms: sumText(terms.slice(0, 4)), count: terms.length });
}

// The order in which each term brings the sum as near to 0 as it can.
function balanced(terms) {
  const left = [...terms];
  let sum = 0n;
  return terms.map(() => {
    const best = left.reduce((a, b) => (abs(sum + b) < abs(sum + a) ? b : a));
    left.splice(left.indexOf(best), 1);
    sum += best;
    return best;
  });
}
