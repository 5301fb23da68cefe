// Reading what a student types, by the grammar of answers.py.
class InputError extends Error {}

const tidied = (text) =>
  GRAMMAR.tidying.reduce((t, [from, to]) => t.replace(new RegExp(from, "g"), to), text.toLowerCase());

// Its value, and what a 1 in its last digit is worth.
function readAnswer(text, isScale = false) {
  const tidy = text.length <= GRAMMAR.longest ? tidied(text) : "";
  const decimal = tidy.replaceAll(",", ".");
  if (!isScale && tidy.match(GRAMMAR.thousands)) {
    throw new InputError(phrase("number.ambiguous", { text, decimal, grouped: tidy.replace(",", "") }));
  }
  const [match, sign, whole = "0", top, bottom] = decimal.match(GRAMMAR.number) ?? [];
  if (!match || Number(bottom) === 0) {
    throw new InputError(phrase("number.unreadable", { text: text.slice(0, GRAMMAR.longest) }));
  }
  const size = Fraction.parse(top).over(Fraction.parse(bottom ?? "1")).plus(whole);
  const unit = top.replace(/^[^e]*/, (digits) => digits.replace(/\d/g, "0").replace(/0(\.?)$/, "1$1"));
  return { value: size.times(`${sign}1`), lastPlace: Fraction.parse(bottom ? "0" : unit) };
}

// Whether it is `real`, rounded or cut short to its own digits, and within 5% of it.
function standsFor({ value, lastPlace }, real) {
  const off = value.minus(real).size;
  if (!off.above(real.size.over(2n ** 22n))) return true;
  const cutShort = value.size.below(real.size) && off.below(lastPlace);
  return (cutShort || !off.above(lastPlace.over(2n))) && !off.above(real.size.over(20n));
}

// Whole numbers must be equal. Only an answer with a fraction is one left unrounded.
function isCode({ value, lastPlace }, number) {
  if (value.equals(number)) return true;
  return !value.isWhole && !number.isWhole && value.minus(number).size.below(lastPlace);
}

// As `qmac explain` takes a real: the shortest decimal that gives the same float64.
function readReal(text) {
  const { float } = readAnswer(text).value;
  if (!Number.isFinite(Math.fround(float))) throw new InputError(`${text} is too large for a float32`);
  return Fraction.parse(String(float));
}

function readWhole(text, low, high) {
  const { value } = readAnswer(text);
  if (!value.isWhole) throw new InputError(`${text} is not a whole number`);
  if (value.top < low || value.top > high) throw new InputError(`${text} is outside ${low} to ${high}`);
  return value.top;
}

// Up to `count` whole numbers, as 1 + 2 - 3 or as 1, 2, -3.
function readWholes(text, low, high, count) {
  const signs = text.replace(/[−‐-—]/g, "-").replace(/\(\s*([-+]?\s*\d+)\s*\)|[[\]]/g, " $1");
  if (/[()]/.test(signs)) throw new InputError("brackets can hold only one number");
  const terms = signs.replace(/-\s*-/g, "+").replace(/\+\s*-/g, "-").replace(/([-+])\s*/g, " $1");
  const words = terms.match(/[^\s,;]+/g) ?? [];
  if (!words.length || words.length > count) {
    throw new InputError(`give 1 to ${count} numbers, not ${words.length}`);
  }
  // Where signs part the terms, a comma or a space between digits must be inside a number.
  const isWrittenAsSum = /\d\s*(\+|-\s)/.test(signs);
  if (/\d[\s,]0\d\d/.test(signs) || (isWrittenAsSum && /\d[\s,]+\d/.test(signs))) {
    throw new InputError("write each as a plain whole number: 30500, not 30 500 or 30,500");
  }
  return words.map((word) => readWhole(word, low, high));
}

// Rows of int8 or of uint8, parted by lines, semicolons or brackets.
function readMatrix(text, side) {
  const rows = text.split(/[\n;\]]/).filter((row) => /[^\s,[]/.test(row));
  if (!rows.length || rows.length > side) throw new InputError(`give 1 to ${side} rows, not ${rows.length}`);
  const matrix = rows.map((row) => readWholes(row, -128, 255, side));
  if (matrix.some((row) => row.length !== matrix[0].length)) {
    throw new InputError("every row must have as many numbers as the first");
  }
  if (![true, false].some((signed) => matrix.flat().every(integerFormat(8, signed).holds))) {
    throw new InputError("the codes must all be int8 (-128 to 127), or all uint8 (0 to 255)");
  }
  return matrix;
}
