// A row for each of `waves`, [name, kind, a value for each clock], and a cursor on clock `now`.
// A click on a clock moves the slider `name` there.
function waveform(waves, now, name) {
  const clocks = count(waves[0][2].length);
  const rows = waves.map(([label, kind, values], row) => {
    const cells = values.map((value, clock) => {
      const level = kind !== "bit" ? "value" : value ? "high" : "low";
      return html`<span class="${level}" style="grid-area:${row + 2} / ${clock + 2}"><i>${value}</i></span>`;
    });
    return html`<div class="wave ${kind}"><b style="grid-row:${row + 2}">${label}</b>${cells}</div>`;
  });
  const columns = clocks.map((clock) => html`<span class="tick ${clock === now ? "cursor" : ""}"
    style="grid-column:${clock + 2}" data-fill="${name}=${clock + 1}">${clock + 1}</span>`);
  return html`<div class="waveform" style="--clocks:${clocks.length};--waves:${waves.length}">
    <div class="wave"><b>clock</b>${columns}</div>${rows}</div>`;
}

// On a narrow screen a waveform scrolls sideways.
function keepInSight(cursor) {
  const scroller = cursor.closest(".scroller");
  const names = scroller.querySelector("b").offsetWidth;
  scroller.scrollLeft = cursor.offsetLeft - (scroller.clientWidth + names - cursor.offsetWidth) / 2;
}
