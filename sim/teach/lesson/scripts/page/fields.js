// The named fields are all of the page's state, and each section is drawn from its own.
//   data-fill="a=1&b=2"  is a button that sets those fields, and
//   data-when="a=1&b=2"  is shown only while they have those values.
const drawers = {};
const fieldsOf = (parent) => [...parent.querySelectorAll("[name]")];
const field = (name) => document.querySelector(`main [name="${name}"]`);

function stateOf(parent) {
  const set = fieldsOf(parent).filter((input) => input.type !== "radio" || input.checked);
  return new URLSearchParams(set.map((input) => [input.name, input.value]));
}

// Sets the fields that `query` names, and redraws their sections.
function fill(query) {
  const state = new URLSearchParams(query);
  const inputs = fieldsOf(document.querySelector("main")).filter((input) => state.has(input.name));
  for (const input of inputs) {
    const value = state.get(input.name);
    if ("clock" in input.dataset) input.max = value; // until its section knows how many there are
    if (input.type === "radio") input.checked ||= input.value === value;
    else if (!input.options || [...input.options].some((option) => option.value === value)) input.value = value;
  }
  new Set(inputs.map((input) => input.closest("section"))).forEach(redraw);
}

// The field's value by `reader`. A complaint about it names the field.
function read(name, reader, ...limits) {
  const input = field(name);
  try {
    if (!input.value.trim()) throw new InputError("type a number");
    return reader(input.value, ...limits);
  } catch (error) {
    input.setAttribute("aria-invalid", true);
    error.message = `${input.labels[0].firstElementChild.textContent}: ${error.message}`;
    throw error;
  }
}

function readFormat(bitsName, signedName) {
  return integerFormat(Number(read(bitsName, readWhole, 2, 16)), field(signedName).value === "signed");
}

function redraw(section) {
  for (const input of fieldsOf(section)) input.removeAttribute("aria-invalid");
  if (drawers[section.id]) {
    let complaint = "";
    try {
      draw(section, drawers[section.id](section));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      complaint = `${error.message[0].toUpperCase()}${error.message.slice(1)}.`;
    }
    draw(section, { complaint });
    section.classList.toggle("stale", complaint !== "");
  }
  const state = stateOf(section);
  const holds = (query) => [...new URLSearchParams(query)].every(([name, value]) => state.get(name) === value);
  for (const element of section.querySelectorAll("[data-when]")) element.hidden = !holds(element.dataset.when);
  for (const button of section.querySelectorAll("[data-chosen]")) {
    button.setAttribute("aria-pressed", holds(button.dataset.chosen));
  }
  for (const output of section.querySelectorAll(".slider output")) {
    output.value = output.closest(".slider").querySelector("[type=range]").value.replace("-", "−");
  }
  section.querySelector(".share")?.setAttribute("href", `#${section.id}?${state}`);
  section.querySelectorAll(".cursor").forEach(keepInSight);
  section.dispatchEvent(new Event("redrawn", { bubbles: true }));
}

document.addEventListener("input", ({ target }) => redraw(target.closest("section")));
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-fill]");
  if (button) fill(button.dataset.fill);
});
