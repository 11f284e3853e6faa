// Runs in the page before its own scripts, and counts the timers that are due soon.
// It is only a hint of when to look, so a page gains nothing by tampering with it.
(() => {
  const SOON = 1000;
  const pending = new Set();
  for (const [set, clear] of [["setTimeout", "clearTimeout"], ["setInterval", "clearInterval"]]) {
    const start = window[set].bind(window), stop = window[clear].bind(window);
    window[set] = (action, delay, ...rest) => {
      if (typeof action !== "function" || delay > SOON) return start(action, delay, ...rest);
      const id = start(() => {
        if (set === "setTimeout") pending.delete(id);
        action(...rest);
      }, delay);
      pending.add(id);
      return id;
    };
    window[clear] = (id) => (pending.delete(id), stop(id));
  }
  Object.defineProperty(window, "__timersDue", { value: () => pending.size });
})();
