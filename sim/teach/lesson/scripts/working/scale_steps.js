// Finding S and Z, step by step, as in scale_steps.py.
function scaleSection(problem) {
  const { format, zeroPoint: hardware } = problem;
  const paper = new PaperWorking(problem);
  const values = { ...format, ...paper, format: format.name, rmin: problem.low, rmax: problem.high };
  Object.assign(values, { S: paper.scale, Z: paper.zeroPoint, unrounded: paper.unroundedZeroPoint, hardware });
  const steps = ["codes", ...recipe(paper)].map((name) => step(`scale.${name}`, values));
  if (problem.hasUnwidenedRecipe) steps.push(unwidenedScale(problem));
  if (hardware === paper.zeroPoint) return { title: phrase("scale.title", values), steps };
  const direction = paper.zeroPoint > hardware ? "higher" : "lower";
  steps.push(step("scale.float32", { ...values, S: problem.scale, by: abs(paper.zeroPoint - hardware), direction }));
  return { title: phrase("scale.title_with_tie", values), steps };
}

function recipe({ problem, span }) {
  if (!span.top) return ["only_zero"];
  if (problem.scheme === "absmax") return ["absmax", "absmax_zero_point", "absmax_check"];
  return [...(problem.leavesOutZero ? ["widen"] : []), "scale", "zero_point", "check"];
}

function unwidenedScale(problem) {
  const lecture = new PaperWorking(problem, { widens: false, clampsZeroPoint: false });
  const kept = lecture.fit(lecture.zeroPoint, "saturate");
  const clamped = kept === lecture.zeroPoint ? "" : phrase("scale.clamped", { Z: kept });
  return step("scale.unwidened", { S: lecture.scale, Z: lecture.zeroPoint, clamped });
}
