// Quantizing one value, step by step, as in value_steps.py.
const MOST_BITS_BY_HAND = 4;

// The working for `r`, beside what the `hardware` made of it.
function valueSection(problem, r, hardware) {
  const paper = new PaperWorking(problem, { zeroPoint: problem.zeroPoint });
  const codes = { r, code: hardware.code, on_paper: paper.code(r) };
  const steps = [...toWhole(paper, r), ...toCode(paper, r), ...backToReal(paper, r)];
  const rounded = paper.round(r.over(paper.scale));
  if (rounded !== hardware.rounded) {
    const outcome = phrase(codes.code === codes.on_paper ? "value.same_code" : "value.other_code", codes);
    const operands = { r: Math.fround(r.float), S: problem.scale, expression: "r / S" };
    steps.push(step("value.float32", { ...hardware, ...operands, on_paper: rounded, outcome }));
  }
  const title = phrase(codes.code === codes.on_paper ? "value.title" : "value.title_with_difference", codes);
  return { title, steps: [...steps, ...otherWays(paper, r)] };
}

function toWhole(paper, r) {
  const quotient = r.over(paper.scale);
  const [whole, Z] = [paper.round(quotient), paper.zeroPoint];
  let how = quotient.bottom === 2n ? "round_half-even" : "round";
  if (quotient.below(INT32.qmin) || quotient.above(INT32.qmax)) how = "round_limited";
  return [
    step("value.divide", { r, S: paper.scale, quotient }),
    step(`value.${how}`, { value: quotient, whole }),
    step("value.add", { value: whole, Z, sum: whole + Z }),
  ];
}

function toCode(paper, r) {
  const { format, overflow } = paper.problem;
  const whole = paper.unclamped(r);
  const [saturated, wrapped] = MODES.map((mode) => paper.fit(whole, mode));
  const place = whole === saturated ? "inside" : whole > saturated ? "above" : "below";
  const bits = keptBits(whole, format, wrapped);
  return [
    step(`value.${place}`, { ...format, whole, overflow, code: paper.code(r) }),
    step(whole === saturated ? "value.bits" : "value.bits_lost", { bits, saturated, wrapped }),
  ];
}

function backToReal(paper, r) {
  const [code, half] = [paper.code(r), paper.scale.over(2n)];
  const real = paper.real(code);
  const error = r.minus(real).size;
  const rounding = error.above(half) ? "directed" : "rounding";
  const kind = phrase(`value.${code === paper.unclamped(r) ? rounding : paper.problem.overflow}_error`);
  const size = !error.top ? "no" : error.above(half) ? "large" : "small";
  return [
    step("value.dequantize", { S: paper.scale, code, Z: paper.zeroPoint, real }),
    step(`value.${size}_error`, { r, real, error, half, kind }),
  ];
}

function otherWays(paper, r) {
  const { problem, zeroPoint } = paper;
  const steps = [];
  const swapped = new PaperWorking(problem, { zeroPoint, addsFirst: true }).code(r);
  if (swapped !== paper.code(r) && r.over(paper.scale).size.below(INT32.qmax / 2n)) {
    steps.push(step("value.order", { when: "before", code: swapped, Z: zeroPoint }));
  }
  const away = new PaperWorking(problem, { zeroPoint, tiesAway: true }).code(r);
  if (away !== paper.code(r)) steps.push(step("value.tie", { code: away }));
  if (problem.hasUnwidenedRecipe) {
    const kept = new PaperWorking(problem, { widens: false });
    const free = new PaperWorking(problem, { widens: false, clampsZeroPoint: false });
    const key = free.zeroPoint === kept.zeroPoint ? "value.unwidened" : "value.unwidened_twice";
    steps.push(step(key, { code: free.code(r), Z: free.zeroPoint, kept_code: kept.code(r), kept_Z: kept.zeroPoint }));
  }
  const rounded = new PaperWorking(problem, { scale: toDigits(paper.scale, LECTURE_DIGITS) });
  if (problem.format.bits <= MOST_BITS_BY_HAND && !rounded.scale.equals(paper.scale)) {
    const code = rounded.code(r);
    const real = rounded.real(code);
    steps.push(step("value.by_hand", { S: rounded.scale, code, real, error: r.minus(real).size }));
  }
  return steps;
}
