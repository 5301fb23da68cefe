// Section 5: a matmul on a grid of the design's cells, clock by clock.
const LONGEST_SIDE = 8;

drawers.array = () => {
  const [x, w] = [read("x", readMatrix, LONGEST_SIDE), read("w", readMatrix, LONGEST_SIDE)];
  if (x[0].length !== w.length) {
    throw new InputError(`a row of x has ${x[0].length} numbers, so w needs as many rows, not ${w.length}`);
  }
  const [bits, mode] = [Number(read("array-bits", readWhole, 8, 32)), field("array-mode").value];
  const cells = x.map((row) => w[0].map((_, col) => runCell(row, w.map((codes) => codes[col]), bits, mode)));
  const within = (index, length) => Math.max(0, Math.min(parseInt(index) || 0, length - 1));
  const [givenRow, givenCol] = field("cell").value.split("-");
  const [row, col] = [within(givenRow, x.length), within(givenCol, w[0].length)];
  const clocks = cells[row][col];
  const now = clockOf("array-clock", clocks.length);
  const wave = (name, kind = "bus") => [name, kind, clocks.map((clock) => clock[name])];
  const waves = [wave("x"), wave("w"), wave("product"), wave("last", "bit"), wave("acc"), wave("result")];
  return {
    story: arrayStory(now, w.length),
    grid: cellGrid(x, w, cells, now, `${row}-${col}`),
    picked: `The cell in row ${row}, column ${col}`,
    waveform: waveform(waves, now, "array-clock"),
    addition: additionOn(clocks, now, w.length, integerFormat(bits), mode),
    source: sourceListing(SOURCES.cell, { [mode]: clocks[now].taken }),
  };
};

function arrayStory(now, depth) {
  const added = now - CELL_LAG;
  const events = [];
  if (now < depth) events.push(`Column k = ${now} of x and row k = ${now} of w enter the cells.`);
  if (added >= 0 && added < depth) {
    events.push(`The product for k = ${added}${added === depth - 1 ? ", the last," : ""} is added to acc.`);
  }
  if (added === depth) events.push("Each finished sum is in result, and acc is free for the next matmul.");
  return events.join(" ") || "The numbers are on their way through the multipliers.";
}

function additionOn(clocks, now, depth, format, mode) {
  const k = now - CELL_LAG;
  if (k < 0 || k >= depth) return "No product of this matmul is added on this clock.";
  const { acc, product, last } = clocks[now];
  return `${addition(k, acc, product, clocks[now + 1][last ? "result" : "acc"], format, mode)[1]}.`;
}

function cellGrid(x, w, cells, now, picked) {
  const operand = (code, k) => html`<td class="operand" data-state="${k === now ? "lit" : "idle"}">${code}</td>`;
  const cell = (clocks, name) => {
    const { acc, product, result } = clocks[now];
    const overflowed = clocks[now].overflowed || clocks[now].result_overflowed;
    const added = now - CELL_LAG;
    let [state, held, note] = ["idle", acc, ""];
    if (added === w.length) [state, held, note] = ["done", result, "result"];
    else if (added >= 0) [state, note] = ["lit", `${product < 0n ? "" : "+"}${product}`];
    return html`<td><button type="button" class="cell ${overflowed ? "overflowed" : ""}" data-state="${state}"
      data-fill="cell=${name}" aria-pressed="${name === picked}" tabindex="${name === picked ? 0 : -1}">
      <b>${held}</b><small>${note}</small>${overflowed ? html`<span class="unseen">overflowed</span>` : ""}</button></td>`;
  };
  const corner = html`<td class="corner" colspan="${w.length}" rowspan="${w.length}"><var>w</var><var>x</var></td>`;
  return html`<table class="array" aria-label="The cells, with x to their left and w above them">
    ${w.map((codes, k) => html`<tr>${k ? "" : corner}${codes.map((code) => operand(code, k))}</tr>`)}
    ${x.map((codes, row) =>
      html`<tr>${codes.map(operand)}${cells[row].map((clocks, col) => cell(clocks, `${row}-${col}`))}</tr>`)}</table>`;
}

document.querySelector("#array").addEventListener("keydown", (event) => {
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!move || !event.target.matches(".cell")) return;
  event.preventDefault();
  const [row, col] = event.target.dataset.fill.match(/\d+/g).map((index, i) => Number(index) + move[i]);
  document.querySelector(`[data-fill="cell=${row}-${col}"]`)?.click();
});
