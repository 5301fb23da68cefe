// Marking by a scheme that marking.py or sum_marking.py drew up, as in mark_scheme.py.
function mark({ quantity, groups }, text) {
  const answer = readAnswer(text, quantity === "S");
  const matches = (outcome) => (quantity === "S" ? standsFor : isCode)(answer, Fraction.parse(outcome.gives));
  const found = groups.map((group) => group.filter(matches)).find((group) => group.length);
  if (!found) return { correct: false, text: phrase("mark.unknown") };
  if (!found[0].mistake) return found[0];
  const causes = found
    .filter((outcome) => outcome === found.find(({ mistake }) => mistake === outcome.mistake))
    .map(({ mistake, text }) => phrase("mark.cause", { mistake, why: text }));
  return { correct: false, text: phrase("mark.mistake", { causes: causes.join(phrase("mark.or")) }) };
}
