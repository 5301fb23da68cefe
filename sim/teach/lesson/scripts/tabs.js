// A radio button shows the element that its data-shows names, and hides those of its siblings.
document.addEventListener("change", ({ target }) => {
  if (!target.dataset.shows) return;
  for (const radio of document.getElementsByName(target.name)) {
    document.getElementById(radio.dataset.shows).hidden = !radio.checked;
  }
  followCursor(document.getElementById(target.dataset.shows));
});

// On a narrow screen a waveform scrolls sideways, to keep its cursor in view.
function followCursor(figure) {
  for (const cursor of figure.querySelectorAll(".cursor")) {
    const scroller = cursor.closest(".scroller");
    scroller.scrollLeft = cursor.offsetLeft - scroller.clientWidth / 2;
  }
}

