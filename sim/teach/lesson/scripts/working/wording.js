// Filling in the sentences of wording.toml, as wording.py does.
function lookUp(key) {
  const [table, name] = key.split(".");
  return WORDING[table][name];
}

function fillIn(sentence, values) {
  return sentence.replace(/\{(\w+):?(.*?)\}/g, (_, name, style) => {
    let value = values[name];
    if (style.includes("float32")) value = figure(Fraction.ofFloat(value), 9);
    else if (value instanceof Fraction) value = style.includes("full") ? inFull(value) : figure(value);
    return style.includes("term") ? term(value) : value;
  });
}

const phrase = (key, values) => fillIn(lookUp(key), values);
const step = (key, values) => lookUp(key).map((part) => fillIn(part, values));

// How many bits it takes to write `whole` out, to show what `format` drops of it.
function bitsShown(whole, format) {
  return Math.max(bitsNeeded(whole) - (whole >= 0n && !format.signed), format.bits + 1);
}

function keptBits(whole, format, wrapped) {
  const kept = binary(whole, format.bits);
  if (format.holds(whole)) return phrase("bits.kept", { whole, binary: kept });
  const every = binary(whole, bitsShown(whole, format));
  return phrase("bits.lost", { whole, binary: every, bits: format.bits, kept, wrapped });
}
