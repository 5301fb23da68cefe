// A stepper shows one of the frames that were computed when the page was built. Inside it,
//   data-text="a"          takes its text from the frame's a ("a.2" is that text's third character),
//   data-attributes="x:a"  takes its attribute x from the frame's a, and
//   data-frame="3"         is visible in frame 3 only.
const PLAY_MILLISECONDS = 1400;

for (const stepper of document.querySelectorAll("[data-stepper]")) {
  const all = (selector) => stepper.querySelectorAll(selector);
  const frames = JSON.parse(stepper.querySelector("script").textContent);
  const slider = stepper.querySelector("input[type=range]");
  const playButton = stepper.querySelector("[data-play]");
  let timer = null;

  const show = () => {
    const frame = frames[slider.value];
    slider.setAttribute("aria-valuetext", frame.label);
    for (const element of all("[data-text]")) {
      element.textContent = element.dataset.text.split(".").reduce((from, key) => from[key], frame);
    }
    for (const element of all("[data-attributes]")) {
      for (const binding of element.dataset.attributes.split(" ")) {
        const [attribute, key] = binding.split(":");
        element.setAttribute(attribute, frame[key]);
      }
    }
    for (const element of all("[data-frame]")) element.hidden = element.dataset.frame !== slider.value;
    followCursor(stepper);
  };

  const pause = () => {
    clearInterval(timer);
    timer = null;
    if (playButton) playButton.textContent = "Play";
  };

  const play = () => {
    slider.value = slider.value === slider.max ? 0 : slider.value;
    playButton.textContent = "Pause";
    timer = setInterval(() => {
      slider.stepUp();
      show();
      if (slider.value === slider.max) pause();
    }, PLAY_MILLISECONDS);
  };

  stepper.addEventListener("click", ({ target }) => {
    const { step, goto } = target.dataset;
    if (target === playButton) (timer ? pause : play)();
    else if (step || goto) pause();
    else return;
    if (step === "forward") slider.stepUp();
    if (step === "back") slider.stepDown();
    if (goto) slider.value = goto;
    show();
  });
  slider.addEventListener("input", () => {
    pause();
    show();
  });
  show();
}

