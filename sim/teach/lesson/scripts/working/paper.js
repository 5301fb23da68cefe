// One way to work a problem in exact decimals, as in paper.py. No result of the hardware comes from here.
const LECTURE_DIGITS = 3;

class PaperWorking {
  constructor(problem, departures = {}) {
    const { widens = true, clampsZeroPoint = true, scale, zeroPoint } = departures;
    const { format, scheme } = problem;
    Object.assign(this, { problem, format, addsFirst: false, tiesAway: false }, departures);
    this.low = widens ? least(problem.low, exact(0)) : problem.low;
    this.high = widens ? most(problem.high, exact(0)) : problem.high;
    this.span = scheme === "absmax" ? most(this.high, this.low.times(-1n)) : this.high.minus(this.low);
    this.steps = scheme === "absmax" ? format.qmax : format.qmax - format.qmin;
    this.scale = scale ?? (this.span.top ? this.span.over(this.steps) : exact(1));
    this.unroundedZeroPoint = exact(format.qmin).minus(this.low.over(this.scale));
    const whole = scheme === "absmax" ? 0n : this.round(this.unroundedZeroPoint);
    this.zeroPoint = zeroPoint ?? (clampsZeroPoint ? this.fit(whole, "saturate") : whole);
  }

  round(value) {
    return most(INT32.qmin, least(value.nearest(this.tiesAway), INT32.qmax));
  }

  fit(whole, overflow = this.problem.overflow) {
    const { qmin, qmax, bits } = this.format;
    return overflow === "wrap" ? qmin + BigInt.asUintN(bits, whole - qmin) : most(qmin, least(whole, qmax));
  }

  unclamped(r) {
    if (this.addsFirst) return this.round(r.over(this.scale).plus(this.zeroPoint));
    return this.round(r.over(this.scale)) + this.zeroPoint;
  }

  code(r) { return this.fit(this.unclamped(r)); }
  real(code) { return this.scale.times(code - this.zeroPoint); }
}

// Calibration is software's job in qmac too. It finds the hardware's S and Z in float32.
function pose(low, high, format, scheme, overflow) {
  if (low.above(high)) throw new InputError("a range has its lower end first");
  if (scheme === "absmax" && !format.signed && low.below(0n)) {
    throw new InputError("unsigned absmax cannot hold a negative real: use zero-point");
  }
  const f32 = Math.fround;
  const [bottom, top] = [Math.min(f32(low.float), 0), Math.max(f32(high.float), 0)];
  const [qmin, qmax] = [Number(format.qmin), Number(format.qmax)];
  const span = scheme === "absmax" ? Math.max(top, -bottom) : f32(top - bottom);
  const scale = span ? f32(span / (scheme === "absmax" ? qmax : qmax - qmin)) : 1;
  if (!(scale >= 2 ** -126 && scale < Infinity)) throw new InputError("a float32 cannot hold the S of this range");
  const nearest = scheme === "absmax" ? 0n : Fraction.ofFloat(f32(qmin - f32(bottom / scale))).nearest();
  const zeroPoint = most(format.qmin, least(nearest, format.qmax));
  const leavesOutZero = scheme === "zero-point" && (low.above(0n) || high.below(0n));
  const hasUnwidenedRecipe = leavesOutZero && !low.equals(high);
  return { low, high, format, scheme, overflow, scale, zeroPoint, leavesOutZero, hasUnwidenedRecipe };
}
