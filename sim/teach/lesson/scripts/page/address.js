// The address is #section?field=value&..., with every field of each section that has been changed.
const ADDRESS_MILLISECONDS = 250; // browsers refuse to change it at the rate that a slider moves
const sections = [...document.querySelectorAll("section")];
const defaults = new Map(sections.map((section) => [section, stateOf(section)]));
let addressTimer;

function writeAddress(shown) {
  const changed = sections.filter((section) => `${stateOf(section)}` !== `${defaults.get(section)}`);
  const query = changed.map(stateOf).join("&");
  if (query || location.hash.includes("?")) history.replaceState(null, "", `#${shown}${query && "?"}${query}`);
}

function followAddress() {
  const [, shown, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const given = new URLSearchParams(query);
  for (const state of defaults.values()) {
    if (![...state.keys()].some((name) => given.has(name))) continue;
    fill([...state].map(([name, value]) => [name, given.get(name) ?? value]));
  }
  clearTimeout(addressTimer);
  document.getElementById(shown)?.scrollIntoView();
  writeAddress(shown);
}

function start() {
  typeset(document.querySelector("main"));
  sections.forEach(redraw);
  followAddress();
  addEventListener("hashchange", followAddress);
  addEventListener("redrawn", ({ target }) => {
    clearTimeout(addressTimer);
    addressTimer = setTimeout(writeAddress, ADDRESS_MILLISECONDS, target.id);
  });
}
