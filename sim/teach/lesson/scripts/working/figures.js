// Numbers as a student reads and writes them, as in figures.py.
const MOST_DIGITS = 17;

// The power of ten of a fraction's first digit.
function magnitude(value) {
  const guess = String(abs(value.top)).length - String(value.bottom).length;
  return value.top && value.size.below(Fraction.tenTo(guess)) ? guess - 1 : guess;
}

function toDigits(value, digits) {
  const lastPlace = Fraction.tenTo(magnitude(value) - digits + 1);
  return lastPlace.times(value.over(lastPlace).nearest());
}

// `value` to `digits` digits, or to as many more as show which side of a tie it is on.
function figure(value, digits = 5) {
  const place = (number) => `${number.times(2n).floor} ${number.times(2n).isWhole}`;
  let shown = toDigits(value, digits);
  while (digits < MOST_DIGITS && value.size.below(2n ** 32n) && place(shown) !== place(value)) {
    shown = toDigits(value, ++digits);
  }
  const power = magnitude(shown);
  const all = String(shown.size.times(Fraction.tenTo(digits - 1 - power)).top);
  const pointAfter = (text, count) => `${text.slice(0, count)}.${text.slice(count)}`.replace(/\.?0*$/, "");
  const sign = shown.top < 0n ? "-" : "";
  if (power <= -7 || power >= 12) return `${sign}${pointAfter(all, 1)}e${power < 0 ? "" : "+"}${power}`;
  if (power < 0) return sign + pointAfter("0".repeat(-power) + all, 1);
  return sign + pointAfter(all.padEnd(power + 1, "0"), power + 1);
}

const inFull = (value) => figure(value, MOST_DIGITS);
const term = (number) => (String(number).startsWith("-") ? `(${number})` : String(number));
const binary = (whole, bits) => BigInt.asUintN(bits, whole).toString(2).padStart(bits, "0");
const sumText = ([first, ...rest]) => first + rest.map((t) => ` ${t < 0n ? "-" : "+"} ${abs(t)}`).join("");

// The fewest bits that hold `whole` in two's complement.
const bitsNeeded = (whole) => most(whole, ~whole).toString(2).replace(/^0/, "").length + 1;

function integerFormat(bits, signed = true) {
  const turn = 1n << BigInt(bits);
  const qmin = signed ? -turn / 2n : 0n;
  const qmax = qmin + turn - 1n;
  const holds = (whole) => qmin <= whole && whole <= qmax;
  return { name: `${signed ? "int" : "uint"}${bits}`, bits, signed, turn, qmin, qmax, holds };
}

const INT32 = integerFormat(32);
const MODES = ["saturate", "wrap"];
const forEachMode = (result) => Object.fromEntries(MODES.map((mode) => [mode, result(mode)]));
