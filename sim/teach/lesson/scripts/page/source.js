// Some of the design's source. `taken` has, for one mode or both, the branches that the circuit took.
function sourceListing({ file, lines }, taken) {
  const symbol = (mode) => html`<svg viewBox="-12 -12 24 24" role="img" aria-label="taken under ${mode}">
    ${SYMBOLS[mode]}</svg>`;
  const rows = lines.map(({ number, text, branch }) => {
    const modes = Object.keys(taken).filter((mode) => taken[mode].has(branch));
    const [, indent, code, comment] = text.match(/^( *)([^#]*)(.*)$/);
    return html`<div data-taken="${modes.join(" ")}"><span>${modes.map(symbol)}</span><small>${number}</small>
      <code style="--indent:${indent.length}">${code}<i>${comment}</i></code></div>`;
  });
  const keys = Object.keys(taken).map((mode) => html` <span>${symbol(mode)} ${mode}</span>`);
  return html`<figure class="source">
    <figcaption><code>${file}</code>, lit where it branches under${keys}</figcaption>${rows}</figure>`;
}
