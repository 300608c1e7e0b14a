// A button often gives way to another in the same place: Resume for Pause, or a dialog's own. The second half of a
// double click, or a key that is held down, must not press that one.

export function ignoreRepeatedPresses() {
  const ignoreIf = (isRepeat) => (event) => {
    if (!isRepeat(event) || !event.target.closest(".button")) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", ignoreIf((event) => event.detail > 1), { capture: true });
  addEventListener("keydown", ignoreIf((event) => event.repeat && event.key === "Enter"), { capture: true });
}
