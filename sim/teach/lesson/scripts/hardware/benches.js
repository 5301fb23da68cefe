// Driving the circuits' ports. Every result of the hardware on this page is read here.
const LONGEST_PIPELINE = 1000;

function packed(fields, values) {
  const place = ([name, [offset, width]]) => BigInt.asUintN(width, BigInt(values[name] ?? 0)) << BigInt(offset);
  return Object.entries(fields).map(place).reduce((a, b) => a | b);
}

// Sends one value down a pipeline. It gives the probes when the result is out, and every branch taken.
function runPipeline(name, settings, inputs) {
  const [circuit, taken] = [new Circuit(DESIGNS[name]), new Set()];
  circuit.set({ ...inputs, i_settings: packed(SETTINGS[name], settings) });
  for (const clock of count(LONGEST_PIPELINE)) {
    const seen = circuit.tick({ i_valid: clock === 0 });
    seen.taken.forEach((branch) => taken.add(branch));
    if (seen.o_valid) return { ...seen, taken };
  }
  throw new Error(`nothing came out of the ${name}`);
}

function runClamp(whole, { bits, signed }, mode) {
  const settings = { bits, signed, overflow: ENCODINGS[mode] };
  const seen = runPipeline("clamp", settings, { i_value: whole });
  return { code: seen.o_code, overflowed: seen.o_overflowed, taken: seen.taken };
}

function runQuantizer(r, { format, scale, zeroPoint }, mode) {
  const [i_r, i_factor] = new Uint32Array(Float32Array.of(r, scale).buffer);
  const modes = { method: ENCODINGS.divide, rounding: ENCODINGS["half-even"], overflow: ENCODINGS[mode] };
  const settings = { ...format, ...modes, zero_point: zeroPoint };
  const seen = runPipeline("quantizer", settings, { i_r, i_factor });
  const quotient = Number(seen["trimmer.o_value"]) / 2 ** FRACTION_BITS;
  return { code: seen.o_y, quotient, rounded: seen["clamp.o_value"] - zeroPoint, taken: seen.taken };
}

// A row of x and a column of w through one cell: its signals on each clock, until the result is out.
function runCell(xs, ws, bits, mode) {
  const cell = new Circuit(DESIGNS[`cell${bits}`]);
  return count(xs.length + CELL_LAG + 1).map((clock) => {
    const last = clock === xs.length + CELL_LAG - 1;
    return cell.tick({ x: xs[clock] ?? 0, w: ws[clock] ?? 0, saturate: mode === "saturate", last });
  });
}

// Each term goes in as term * 1, so this cell is built with operands of 32 bits. Its signals are
// given from the clock of the first product until acc has the last.
function runAccumulator(terms, bits, mode) {
  const cell = new Circuit(DESIGNS[`wide_cell${bits}`]);
  const tick = (clock) => cell.tick({ x: terms[clock] ?? 0, w: 1, saturate: mode === "saturate" });
  return count(terms.length + CELL_LAG + 1).map(tick).slice(CELL_LAG);
}
