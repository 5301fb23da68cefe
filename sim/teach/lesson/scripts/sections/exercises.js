// Section 8: typed answers. The tries are kept in the browser, and the marks follow from them.
const MOST_TRIES = 2;
const exercises = [...document.querySelectorAll(".exercise")].map((form) => ({
  form,
  scheme: JSON.parse(form.dataset.scheme),
  storageKey: `qmac lesson: ${form.querySelector(".question").textContent}`,
}));

// A browser may refuse storage to a file. Then marks last until the page is closed.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

const isRight = ({ scheme, tries }) => tries.length > 0 && mark(scheme, tries.at(-1)).correct;
const isOver = (exercise) => isRight(exercise) || exercise.tries.length >= MOST_TRIES;

function showMarks(exercise, remark = "") {
  const { form, scheme, tries } = exercise;
  const feedback = tries.map((text, i) => {
    const { correct, text: why } = mark(scheme, text);
    const next = correct || i < tries.length - 1 ? "" : isOver(exercise) ? scheme.solution : "Try once more.";
    return html`<p data-state="${correct ? "right" : "wrong"}"><b>${correct ? "✓" : "✗"} ${text}</b> ${why} ${next}</p>`;
  });
  draw(form, { feedback: [feedback, remark && html`<p>${remark}</p>`] });
  form.querySelector("input").readOnly = isOver(exercise);
  form.querySelector("button").setAttribute("aria-disabled", isOver(exercise));
  form.querySelector(".solution").hidden = !isOver(exercise);
}

function showScore() {
  const right = exercises.filter(isRight);
  const atOnce = right.filter(({ tries }) => tries.length === 1).length;
  const score = `Score: ${right.length} of ${exercises.length} right, ${atOnce} at the first try.`;
  draw(document.querySelector("#exercises"), { score });
}

function setTries(exercise, tries) {
  exercise.tries = tries;
  withStorage((storage) => storage.setItem(exercise.storageKey, JSON.stringify(tries)));
  exercise.form.querySelector("input").value = tries.at(-1) ?? "";
  showMarks(exercise);
}

// What cannot be read, or has been tried already, costs no try.
function answer(exercise, text) {
  const valueOf = (typed) => readAnswer(typed, exercise.scheme.quantity === "S").value;
  try {
    const value = valueOf(text);
    if (exercise.tries.some((tried) => valueOf(tried).equals(value))) throw new InputError("You have tried that");
    setTries(exercise, [...exercise.tries, text]);
    showScore();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    showMarks(exercise, text ? `${error.message}.` : "Type a number first.");
  }
}

for (const exercise of exercises) {
  exercise.tries = withStorage((storage) => JSON.parse(storage.getItem(exercise.storageKey))) ?? [];
  exercise.form.querySelector("input").value = exercise.tries.at(-1) ?? "";
  showMarks(exercise);
  exercise.form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!isOver(exercise)) answer(exercise, exercise.form.querySelector("input").value.trim());
  });
}
showScore();

document.querySelector("[data-clear]").addEventListener("click", () => {
  if (!confirm("Clear your answers and your score?")) return;
  for (const exercise of exercises) setTries(exercise, []);
  showScore();
});
