// The buttons beside a slider: back, forward and play.
const PLAY_MILLISECONDS = 1400;

for (const controls of document.querySelectorAll(".slider")) {
  const slider = controls.querySelector("[type=range]");
  const playButton = controls.querySelector("[data-play]");
  let timer = null;

  const moveTo = (position) => {
    slider.value = position;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
  };

  const pause = () => {
    clearInterval(timer);
    timer = null;
    if (playButton) playButton.textContent = "Play";
  };

  const play = () => {
    if (slider.value === slider.max) moveTo(slider.min);
    playButton.textContent = "Pause";
    timer = setInterval(() => {
      moveTo(slider.valueAsNumber + 1);
      if (slider.value === slider.max) pause();
    }, PLAY_MILLISECONDS);
  };

  const section = controls.closest("section");
  section.addEventListener("input", ({ isTrusted }) => isTrusted && pause());
  section.addEventListener("click", ({ target }) => {
    if (target === playButton) (timer ? pause : play)();
    else if (target.closest("[data-step], [data-fill]")) pause();
    if (target.dataset.step) moveTo(slider.valueAsNumber + Number(target.dataset.step));
  });
}

// The clock that the slider `name` is on, from 0, now that it is known to have `clocks` positions.
function clockOf(name, clocks) {
  field(name).max = clocks;
  return field(name).value - 1;
}
