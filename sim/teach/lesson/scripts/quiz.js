// Picking a choice shows the feedback that was written for it. The right one opens the working.
for (const choice of document.querySelectorAll("[data-choice]")) {
  choice.addEventListener("click", () => {
    const exercise = choice.closest("[data-exercise]");
    const feedback = exercise.querySelector(".feedback");
    choice.classList.add("picked");
    feedback.textContent = choice.dataset.feedback;
    feedback.dataset.state = choice.dataset.choice;
    if (choice.dataset.choice === "right") exercise.querySelector("details").open = true;
  });
}
