// Exact fractions. Whole numbers are BigInts, and every method takes one in place of a fraction.
const abs = (whole) => (whole < 0n ? -whole : whole);
const least = (a, b) => (exact(a).below(b) ? a : b);
const most = (a, b) => (exact(a).below(b) ? b : a);
const exact = (number) => (number instanceof Fraction ? number : new Fraction(BigInt(number)));

class Fraction {
  constructor(top, bottom = 1n) {
    let [common, rest] = [abs(top), abs(bottom)];
    while (rest) [common, rest] = [rest, common % rest];
    if (bottom < 0n) common = -common;
    [this.top, this.bottom] = [top / common, bottom / common];
  }

  // From text such as 1.5e-3, or 16/15.
  static parse(text) {
    if (text.includes("/")) return new Fraction(...text.split("/").map(BigInt));
    const [digits, exponent = 0] = text.split("e");
    const [whole, decimals = ""] = digits.split(".");
    return Fraction.tenTo(exponent - decimals.length).times(BigInt(whole + decimals));
  }

  // The value that a float holds, to its last bit.
  static ofFloat(float) {
    let bottom = 1n;
    for (; !Number.isInteger(float); float *= 2) bottom *= 2n;
    return new Fraction(BigInt(float), bottom);
  }

  static tenTo(exponent) {
    const power = 10n ** BigInt(Math.abs(exponent));
    return exponent < 0 ? new Fraction(1n, power) : new Fraction(power);
  }

  plus(other) {
    const { top, bottom } = exact(other);
    return new Fraction(this.top * bottom + top * this.bottom, this.bottom * bottom);
  }

  times(other) {
    const { top, bottom } = exact(other);
    return new Fraction(this.top * top, this.bottom * bottom);
  }

  over(other) {
    const { top, bottom } = exact(other);
    return new Fraction(this.top * bottom, this.bottom * top);
  }

  minus(other) { return this.plus(exact(other).times(-1n)); }
  below(other) { return this.minus(other).top < 0n; }
  above(other) { return this.minus(other).top > 0n; }
  equals(other) { return this.minus(other).top === 0n; }
  get size() { return new Fraction(abs(this.top), this.bottom); }
  get isWhole() { return this.bottom === 1n; }
  get floor() { return this.top / this.bottom - BigInt(this.top < 0n && !this.isWhole); }
  get float() { return Number(figure(this, 25)); }

  // The nearest whole number. A tie goes to the even one, or else away from zero.
  nearest(tiesAway = false) {
    if (this.bottom !== 2n) return this.plus(new Fraction(1n, 2n)).floor;
    return this.floor + BigInt(tiesAway ? this.top > 0n : this.floor % 2n !== 0n);
  }
}
