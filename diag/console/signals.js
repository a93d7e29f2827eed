// How any part of the page asks main.js for work.
export const signals = new EventTarget();

// Draws the page again from what is known.
export const redraw = () => signals.dispatchEvent(new Event("redraw"));

// Asks the host again at once.
export const refresh = () => signals.dispatchEvent(new Event("refresh"));
